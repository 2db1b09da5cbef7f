symtool_sources += files('doctor.c', 'resolve.c')
symtool_commands += ['resolve', 'doctor']
