project(
  'brg',
  'cpp',
  version: '0.1.0',
  meson_version: '>=0.61',
  # The project's own programs are built as users build theirs: -O2 and no -m flags.
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=3', 'werror=true'],
)

xsimd_dep = dependency('xsimd', version: '>=8.1', include_type: 'system')
threads_dep = dependency('threads')

brg_dep = declare_dependency(include_directories: 'include', dependencies: [xsimd_dep, threads_dep])
meson.override_dependency('brg', brg_dep)

install_subdir('include/brg', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'brg',
  description: 'Header-only matrix multiplication and convolution for CPUs',
  requires: xsimd_dep.type_name() == 'pkgconfig' ? ['xsimd'] : [],
  extra_cflags: '-pthread',
  libraries: '-pthread',
)

foreach folder : ['examples', 'tests', 'bench']
  if get_option(folder) and not meson.is_subproject()
    subdir(folder)
  endif
endforeach
