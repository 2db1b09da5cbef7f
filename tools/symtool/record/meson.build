symtool_sources += files(
  'child.c', 'control.c', 'event_loop.c', 'exit.c', 'ledger.c', 'options.c', 'order.c', 'session.c',
  'supervisor.c', 'thread_ids.c',
)
