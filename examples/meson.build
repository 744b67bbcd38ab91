# Each entry NAME stands for NAME.cpp. Any of them also compiles alone.
examples = ['first_gemm', 'demo', 'custom_kernel', 'flash_attention', 'decoder_layer', 'resnet50']

# Here they share one compilation of the kernels.
example_kernels = static_library('example_kernels', 'kernels.cpp', dependencies: brg_dep)
foreach name : examples
  program = executable(
    name,
    name + '.cpp',
    cpp_args: ['-include', meson.current_source_dir() / 'kernels.hpp'],
    link_with: example_kernels,
    dependencies: brg_dep,
  )
  test(name, program, suite: 'examples', timeout: 120)
endforeach
