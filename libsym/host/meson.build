core_sources += files('deadlocks.c', 'extents.c', 'footprint.c', 'functions.c', 'plans.c', 'plugins.c', 'roles.c', 'runtimes.c', 'services.c', 'spelling.c', 'walk.c')
