symtool_commands += 'top'
symtool_sources += files('../commands/top.c', 'capture.c', 'picture.c', 'screen.c', 'terminal.c')
symtool_dependencies += dependency('ncursesw')
