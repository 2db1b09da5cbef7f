# Each folder adds to these. Unit tests link symtool_parts_dep, which is everything but main().
symtool_sources = []
symtool_dependencies = [libsym_sampler_dep, procfs_dep, xxhash, threads, cc.find_library('m')]
symtool_c_args = []
symtool_include = include_directories('.')

foreach folder : ['cli', 'profile', 'formats', 'spans', 'resolve', 'standins', 'cores', 'record',
                  'top', 'store', 'push', 'web', 'serve', 'commands']
  subdir(folder)
endforeach

symtool_parts = static_library('symtool-parts', symtool_sources,
  c_args: symtool_c_args,
  dependencies: symtool_dependencies,
)
shared_linkage = static_library('shared-linkage', 'cli/linkage_shared.c',
  include_directories: public_include)
symtool_parts_dep = declare_dependency(link_with: [symtool_parts, shared_linkage],
  include_directories: symtool_include, dependencies: symtool_dependencies)

command_list = ''
foreach name : symtool_commands
  command_list += 'COMMAND(@0@)'.format(name.underscorify())
endforeach

# The library is found relative to the program, so that an installed tree may move.
up_to_prefix = '$ORIGIN'
foreach part : get_option('bindir').split('/')
  up_to_prefix = up_to_prefix / '..'
endforeach

symtool = executable('symtool', 'main.c',
  c_args: '-DSYMTOOL_COMMANDS=' + command_list,
  dependencies: symtool_parts_dep,
  install: true,
  install_rpath: up_to_prefix / get_option('libdir'),
)

# `tools/dev static` builds this, from the same objects. The shared library loads its plugins in the
# order of their names, which is also that of `keys()`.
plugin_list = ''
foreach name : plugin_parts.keys()
  plugin_list += 'PLUGIN(@0@)'.format(name)
endforeach
executable('symtool-static', 'main.c', 'cli/linkage_static.c', sealed, sealed_sampler,
  c_args: ['-DSYMTOOL_COMMANDS=' + command_list, '-DSYMTOOL_PLUGINS=' + plugin_list],
  include_directories: public_include,
  objects: [symtool_parts.extract_all_objects(recursive: false),
            core.extract_objects(procfs_source)],
  link_args: ['-static-pie', '-Wl,--wrap=dlopen', '-liberty', '-lprotobuf-c', '-lncursesw', '-ltinfo',
              sampler_private_libraries, private_libraries, '-lm'],
  pie: true,
  build_by_default: false,
)

# The links have a folder of their own, so that they hide the originals only for those who ask.
link_folder = get_option('libexecdir') / 'symtool'
link_target = ''
foreach part : link_folder.split('/')
  link_target += '../'
endforeach
foreach name : ['addr2line', 'llvm-addr2line', 'llvm-symbolizer']
  install_symlink(name, install_dir: link_folder,
    pointing_to: link_target + get_option('bindir') / 'symtool')
endforeach

subdir('manual')
