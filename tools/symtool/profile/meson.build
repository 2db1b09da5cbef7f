symtool_sources += files(
  'backlog.c', 'budget.c', 'event_names.c', 'filter.c', 'intern.c', 'meter.c', 'namer.c',
  'profile.c', 'summary.c', 'tables.c', 'threads.c', 'tracker.c',
)
