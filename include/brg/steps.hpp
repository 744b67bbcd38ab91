// Every epilogue step.
#pragma once

#include <brg/epilogue/basic.hpp>
#include <brg/epilogue/map.hpp>
