symtool_sources += files('directory.c', 'files.c', 'load.c', 'store.c')
