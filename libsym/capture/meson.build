core_sources += files('draft.c', 'fetch.c', 'runner.c')
