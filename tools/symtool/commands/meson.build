symtool_sources += files('doctor.c', 'dump_core.c', 'dump_listings.c', 'resolve.c')
symtool_commands += ['resolve', 'doctor']
