symtool_sources += files(
  'comparison.c', 'groups.c', 'html_sources.c', 'languages.c', 'towers.c',
  'destination.c', 'diff.c', 'diff_names.c', 'diff_table.c', 'folded.c', 'formats.c', 'frames.c',
  'functions.c', 'html.c', 'html_columns.c', 'html_data.c', 'html_origins.c',
  'json.c', 'names.c', 'output.c',
  'pprof.c', 'speedscope.c', 'svg.c', 'table.c', 'tally.c', 'text.c', 'tree.c', 'weighing.c',
)

# What tells functions, and threads, apart. Overloads are shown with their demangled parameters.
symtool_sources += files(
  'namesakes.c', 'namesakes_diff.c', 'places.c', 'thread_rows.c', 'traits.c', 'variants.c',
)
symtool_dependencies += iberty
