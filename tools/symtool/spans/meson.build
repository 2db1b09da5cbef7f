symtool_sources += files('filter.c', 'objects.c', 'placing.c', 'stage.c', 'traces.c', 'window.c')
