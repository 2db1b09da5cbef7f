symtool_sources += files(
  'destination.c', 'folded.c', 'formats.c', 'frames.c', 'json.c', 'output.c', 'svg.c', 'tally.c',
  'text.c', 'tree.c',
)
