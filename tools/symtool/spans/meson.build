symtool_sources += files(
  'control.c', 'ledger.c', 'objects.c', 'order.c', 'placing.c', 'stage.c', 'thread_ids.c',
  'traces.c', 'window.c',
)
