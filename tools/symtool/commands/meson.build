symtool_sources += files('resolve.c')
symtool_commands += 'resolve'
