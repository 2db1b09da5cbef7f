symtool_sources += files('capture.c', 'picture.c', 'screen.c', 'terminal.c')
symtool_dependencies += dependency('ncursesw')
