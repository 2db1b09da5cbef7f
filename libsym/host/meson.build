core_sources += files('extents.c', 'footprint.c', 'functions.c', 'plans.c', 'plugins.c', 'roles.c', 'runtimes.c', 'services.c', 'spelling.c', 'walk.c')
