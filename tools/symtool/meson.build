# Each folder adds to these. Unit tests link symtool_parts_dep, which is everything but main().
symtool_sources = []
symtool_dependencies = [libsym_dep, xxhash, threads, cc.find_library('m')]
symtool_c_args = []
symtool_commands = []
symtool_include = include_directories('.')

foreach folder : ['cli', 'profile', 'outputs', 'inputs', 'commands', 'samplers']
  if import('fs').exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
