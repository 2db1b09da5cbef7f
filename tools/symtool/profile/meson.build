symtool_sources += files(
  'backlog.c', 'intern.c', 'namer.c', 'profile.c', 'summary.c', 'tables.c', 'threads.c',
  'tracker.c',
)
