project(
  'corecut', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCORECUT_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  language: 'c',
)

includes = include_directories('src')
embed = [find_program('python3'), files('tools/embed.py'), '@OUTPUT@', '@INPUT@']
core_sources = []
core_dependencies = [
  cc.find_library('m'),
  cc.find_library('dl', required: false),
  cc.find_library('deflate'),
  cc.find_library('iberty'),
  cc.find_library('Zydis'),
  dependency('threads'),
  dependency('jansson'),
  dependency('libbpf', include_type: 'system'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libtraceevent', include_type: 'system'),
  dependency('libzstd'),
  dependency('ncursesw', include_type: 'system'),
  dependency('zlib'),
]

# In layer order; see docs/dev/architecture.md.
foreach folder : [
  'base', 'model', 'perfdata', 'object', 'sys', 'arch', 'events', 'target', 'unwind', 'python', 'symbols',
  'inject', 'bpf', 'agent', 'record', 'input', 'profile', 'cpudist', 'diff', 'dump', 'stat', 'pgo',
  'summary', 'output', 'tui', 'push', 'doctor', 'top',
]
  subdir('src' / folder)
endforeach
subdir('web')

core = declare_dependency(
  link_with: static_library(
    'core', core_sources, include_directories: includes, dependencies: core_dependencies,
    c_args: get_option('fuzz') ? ['-fsanitize=fuzzer-no-link'] : [],
  ),
  include_directories: includes,
  dependencies: core_dependencies,
)

subdir('src/cli')
corecut = executable(
  'corecut', cli_sources,
  dependencies: core,
  install: true,
)

if get_option('manual')
  subdir('packaging')
endif
if get_option('python_module')
  subdir('python')
endif
subdir('tests/unit')
if get_option('fuzz')
  subdir('tests/fuzz')
endif
