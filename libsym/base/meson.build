core_sources += files('errors.c', 'files.c', 'guard.c', 'guard_calls.c', 'languages.c', 'objects.c')
sized_source = files('sized.c')
core_sources += sized_source
