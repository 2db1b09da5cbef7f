symtool_sources += files(
  'folded.c', 'holes.c', 'json_lines.c', 'perf_script.c', 'pprof.c', 'printed.c', 'printed_gaps.c',
  'raw_dump.c', 'reader.c', 'tracking.c',
)
symtool_dependencies += dependency('jansson')
symtool_sources += files('locations.c', 'protobuf.c')
