symtool_sources += files(
  'backlog.c', 'conditions.c', 'custom_labels.c',
  'delivery.c', 'event_names.c', 'filter.c', 'intake.c', 'intern.c', 'listings.c',
  'meter.c', 'namer.c', 'profile.c', 'summary.c', 'tables.c',
)
