public_include = include_directories('include')
core_include = include_directories('.', 'include')
plugin_subdir = 'libsym' / 'plugins'

core_sources = []
core_dependencies = [
  libelf, dependency('libdw'), dependency('capstone', include_type: 'system'), xxhash, libdeflate,
  zstd, dependency('liblzma'), threads, dependency('dl'),
]
iberty = cc.find_library('iberty', static: true, has_headers: 'libiberty/demangle.h')

foreach folder : ['base', 'arch', 'module', 'process', 'host', 'unwind', 'api']
  subdir(folder)
endforeach

# Unit tests link this, to reach what the libraries hide.
core = static_library('symcore', core_sources,
  c_args: ['-DSYM_VERSION="@0@"'.format(meson.project_version()),
           '-DSYM_PLUGIN_SUBDIR="@0@"'.format(plugin_subdir),
           '-DSYM_LIBDIR="@0@"'.format(get_option('prefix') / get_option('libdir'))],
  include_directories: core_include,
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
core_dep = declare_dependency(link_with: core, include_directories: core_include,
  dependencies: core_dependencies + iberty)

version_script = meson.current_source_dir() / 'libsym.map'
libsym = shared_library('sym',
  link_whole: core,
  dependencies: core_dependencies + iberty,
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
)
libsym_dep = declare_dependency(link_with: libsym, include_directories: public_include)
meson.override_dependency('libsym', libsym_dep)

# One object in which only the sym_ names are global, so that neither the core's own names nor
# libiberty's can clash with a program's.
sealed = custom_target('sealed',
  input: core,
  output: 'libsym.o',
  command: [find_program('seal.sh'), '@INPUT@', '@OUTPUT@', find_program('objcopy'),
            cc.cmd_array()],
)
libsym_static = static_library('sym', sealed, install: true)
libsym_static_dep = declare_dependency(link_with: libsym_static,
  include_directories: public_include, dependencies: core_dependencies)

install_subdir('include/libsym', install_dir: get_option('includedir'))
import('pkgconfig').generate(libsym,
  name: 'libsym',
  description: 'Mixed kernel, native, Python, JVM and .NET stacks',
  # Plain flags, because libdw's own .pc file asks for libraries that only a static libdw needs.
  libraries_private: ['-ldw', '-lelf', '-lcapstone', '-lxxhash', '-ldeflate', '-lzstd', '-llzma',
                      '-ldl', '-pthread'],
  variables: ['plugindir=${libdir}/' + plugin_subdir],
)
