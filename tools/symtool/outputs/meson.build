symtool_sources += files(
  'destination.c', 'folded.c', 'formats.c', 'frames.c', 'functions.c', 'json.c', 'output.c',
  'pprof.c', 'speedscope.c', 'svg.c', 'table.c', 'tally.c', 'text.c', 'tree.c', 'weighing.c',
)
