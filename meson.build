project(
  'corecut',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'],
)

lacking = 'the build lacks system packages; on Debian or Ubuntu, run: sudo apt-get install '
if not add_languages('c', native: false, required: false)
  error(lacking + 'build-essential')
endif
cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCORECUT_VERSION="@0@"'.format(meson.project_version()),
  '-fno-semantic-interposition',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  language: 'c',
)
if cc.get_define('__GLIBC__', prefix: '#include <features.h>') == ''
  add_project_arguments('-include', meson.project_source_root() / 'packaging/musl.h', language: 'c')
endif

includes = include_directories('src')
embed = [find_program('python3'), files('tools/embed.py'), '@OUTPUT@', '@INPUT@']
core_sources = []
core_dependencies = [
  cc.find_library('m'),
  cc.find_library('dl', required: false),
  dependency('threads'),
]

# By the name of the Debian package that has each.
libraries = {
  'libbpf-dev': dependency('libbpf', include_type: 'system', required: false),
  'libdeflate-dev': cc.find_library('deflate', required: false),
  'libdw-dev': dependency('libdw', required: false),
  'libelf-dev': dependency('libelf', required: false),
  'libiberty-dev': cc.find_library('iberty', required: false),
  'libjansson-dev': dependency('jansson', required: false),
  'liblzma-dev': dependency('liblzma', required: false),
  'libncurses-dev': dependency('ncursesw', include_type: 'system', required: false),
  'libtraceevent-dev': dependency('libtraceevent', include_type: 'system', required: false),
  'libzstd-dev': dependency('libzstd', required: false),
  'libzydis-dev': cc.find_library('Zydis', required: false),
  'zlib1g-dev': dependency('zlib', required: false),
}
clang = find_program(
  'clang', 'clang-19', 'clang-18', 'clang-17', 'clang-16', 'clang-15', 'clang-14', required: false,
)
is_present = {
  'clang': clang.found(),
  'libcapstone-dev': cc.has_header('capstone/capstone.h'),
  'libcurl4-openssl-dev': cc.has_header('curl/curl.h'),
  'libpfm4-dev': cc.has_header('perfmon/pfmlib.h'),
  'pkg-config': find_program('pkg-config', 'pkgconf', required: false).found(),
}
foreach package, library : libraries
  core_dependencies += library
  is_present += {package: library.found()}
endforeach
missing = []
foreach package, is_found : is_present
  missing += is_found ? [] : [package]
endforeach
if missing.length() > 0
  error(lacking + ' '.join(missing))
endif
if meson.get_external_property('links_capstone', false)
  core_dependencies += cc.find_library('capstone')
  add_project_arguments('-DCAPSTONE_IS_LINKED', language: 'c')
endif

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
