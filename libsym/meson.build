core_include = include_directories('.', 'include')

core_sources = []
core_dependencies = [
  libelf, dependency('libdw'), dependency('capstone', include_type: 'system'), xxhash, libdeflate,
  zstd, dependency('zlib'), dependency('liblzma'), threads, dependency('dl'),
]
iberty = cc.find_library('iberty', static: true,
  has_headers: cc.has_header('demangle.h') ? 'demangle.h' : 'libiberty/demangle.h')

foreach folder : ['base', 'arch', 'module', 'process', 'capture', 'host', 'unwind', 'self',
                  'tracker', 'api']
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

# musl gives a thread 128 KB of stack, unless the program or a library asks for more. libdw and the
# demanglers recurse deeply, so this asks for what glibc gives.
thread_stack = is_musl ? ['-Wl,-z,stack-size=8388608'] : []

version_script = meson.current_source_dir() / 'libsym.map'
libsym = shared_library('sym',
  link_whole: core,
  dependencies: core_dependencies + iberty,
  link_args: ['-Wl,--version-script=' + version_script, thread_stack],
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
)
libsym_dep = declare_dependency(link_with: libsym, include_directories: public_include)
meson.override_dependency('libsym', libsym_dep, static: false)

# The archive holds the plugins too. A program gets one only if it calls its sym_plugin_NAME().
seal = find_program('seal.sh')
tools_of_seal = [find_program('objcopy'), cc.cmd_array()]
sealed = [custom_target('sealed', input: core, output: 'libsym.o',
  command: [seal, '@OUTPUT@', 'sym_*', tools_of_seal,
            '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive', '-liberty'])]
foreach plugin : plugins
  sealed += custom_target('sealed-' + plugin.name(),
    input: plugin.extract_all_objects(recursive: false),
    output: 'plugin-@0@.o'.format(plugin.name()),
    command: [seal, '@OUTPUT@', 'sym_plugin_' + plugin.name(), tools_of_seal, '@INPUT@'],
  )
endforeach
libsym_static = static_library('sym', sealed, install: true)
libsym_static_dep = declare_dependency(link_with: libsym_static,
  include_directories: public_include, dependencies: core_dependencies + jansson)
meson.override_dependency('libsym', libsym_static_dep, static: true)

install_subdir('include/libsym', install_dir: get_option('includedir'))
install_man('../docs/man/libsym.3')

# Outside /usr the file finds the prefix from its own place, so that an installed tree may move. In
# /usr that would keep pkg-config from leaving out the compiler's own folders.
pc_folder = get_option('libdir') / 'pkgconfig'
pc_prefix = get_option('prefix')
if pc_prefix != '/usr' and not pc_folder.startswith('/')
  pc_prefix = '${pcfiledir}'
  foreach part : pc_folder.split('/')
    pc_prefix = pc_prefix / '..'
  endforeach
endif
pc_settings = {
  'prefix': pc_prefix,
  'includedir': '${prefix}' / get_option('includedir'),
  'libdir': '${prefix}' / get_option('libdir'),
  'version': meson.project_version(),
}
# In the order of a static link. They are plain flags, because libdw's own .pc file asks for libraries
# that only its other half, libdwfl, needs.
private_libraries = ['-ldw', '-lelf', '-lcapstone', '-lxxhash', '-ldeflate', '-lzstd', '-llzma', '-lz']
private_libraries += (jansson.found() ? ['-ljansson'] : []) + ['-ldl', '-pthread'] + thread_stack
configure_file(input: 'libsym.pc.in', output: 'libsym.pc', install_dir: pc_folder,
  configuration: pc_settings + {
    'plugindir': '${libdir}' / plugin_subdir,
    'private_libraries': ' '.join(private_libraries),
  },
)

# symtool reads /proc by the same code as the libraries.
procfs_dep = declare_dependency(include_directories: core_include,
  link_with: static_library('procfs', objects: core.extract_objects(procfs_source)))

subdir('sampler')
