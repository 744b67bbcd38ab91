# Each entry NAME stands for NAME_test.cpp.
tests = [
  'convert',
  'cpu',
  'isa',
  'dtypes',
  'quantize',
  'steps',
  'checkpoints',
  'conv',
  'gemm',
  'small',
  'threads',
  'kernels',
  'bits',
  'pieces',
  'numbers',
  'wild',
  'balance',
]

cpp = meson.get_compiler('cpp')
sanitized = get_option('b_sanitize').contains('address')
fuzzing = sanitized and cpp.get_id() == 'clang'

# Emulators and sanitizers have their own ideas of threads, address space and starting a program.
with_processes = not sanitized and not meson.is_cross_build()
if with_processes
  tests += 'process'
endif

catch2_dep = dependency(
  'catch2',
  version: '>=2.13',
  include_type: 'system',
  default_options: ['tests=false', 'werror=false', 'cpp_std=c++20'],
)

# The slowest to compile come first.
test_sources = [
  'float_pairings.cpp',
  'quantized_pairings.cpp',
  'conv_trial.cpp',
  'model_pairings.cpp',
  'catch.cpp',
  'array.cpp',
  'trial.cpp',
  'models.cpp',
]
foreach name : tests
  test_sources += name + '_test.cpp'
endforeach

coverage = [
  '-fsanitize-coverage=inline-8bit-counters,pc-table',
  '-fsanitize-coverage-allowlist=' + meson.current_source_dir() / 'fuzz_coverage.txt',
]

plugin = []
if with_processes
  # With these flags it has its own copy of each function, shares its host's variables, and can really be unloaded.
  plugin = shared_module(
    'brg_plugin',
    'embed/plugin.cpp',
    name_prefix: '',
    cpp_args: cpp.get_supported_arguments('-fno-gnu-unique'),
    link_args: '-Wl,-Bsymbolic-functions',
    override_options: ['optimization=0'],
    dependencies: brg_dep,
  )
endif

brg_tests = executable(
  'brg_tests',
  test_sources + 'main.cpp',
  cpp_args: fuzzing ? coverage : [],
  dependencies: [brg_dep, catch2_dep, with_processes ? cpp.find_library('dl') : []],
  link_depends: plugin,
  export_dynamic: with_processes,
)

if fuzzing
  runtime = 'libclang_rt.fuzzer_no_main-' + host_machine.cpu_family() + '.a'
  executable(
    'brg_fuzz',
    'fuzz.cpp',
    objects: brg_tests.extract_objects(test_sources),
    link_args: run_command(cpp.cmd_array(), '-print-file-name=' + runtime, check: true).stdout().strip(),
    dependencies: [brg_dep, catch2_dep],
    build_by_default: false,
  )
endif

# One process a file, so that the files run side by side.
foreach name : tests
  test(name, brg_tests, args: ['--filenames-as-tags', '[#' + name + '_test]'], timeout: 600)
endforeach

survey_sources = ['../bench/shape.cpp', '../bench/suites.cpp']
foreach name : ['moves', 'images', 'balance', 'first_call', 'products', 'steps', 'pairings', 'survey', 'main']
  survey_sources += '../bench/survey' / name + '.cpp'
endforeach
executable(
  'brg_survey',
  survey_sources,
  cpp_args: '-DBENCH_SUITES="@0@"'.format(meson.project_source_root() / 'bench/suites'),
  objects: brg_tests.extract_objects('float_pairings.cpp', 'quantized_pairings.cpp', 'array.cpp'),
  dependencies: [brg_dep, catch2_dep],
  build_by_default: false,
)
