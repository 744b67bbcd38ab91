// Every epilogue step.
#pragma once

#include <brg/epilogue/basic.hpp>
#include <brg/epilogue/binary.hpp>
#include <brg/epilogue/map.hpp>
#include <brg/epilogue/unary.hpp>
