symtool_sources += files('filter.c', 'objects.c', 'placing.c', 'scopes.c', 'stage.c',
  'traces.c', 'window.c')
