core_sources += files('errors.c', 'files.c', 'languages.c', 'objects.c')
