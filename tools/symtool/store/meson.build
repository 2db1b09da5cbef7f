symtool_sources += files('chart.c', 'directory.c', 'files.c', 'load.c', 'store.c')
