# Each entry NAME stands for NAME.cpp.
examples = [
]

foreach name : examples
  executable(name, name + '.cpp', dependencies: brg_dep)
endforeach
