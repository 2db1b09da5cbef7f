core_sources += files('functions.c', 'plugins.c', 'runtimes.c', 'services.c', 'spelling.c', 'walk.c')
