symtool_sources += files(
  'folded.c', 'holes.c', 'json_lines.c', 'perf_script.c', 'pprof.c', 'printed.c', 'printed_gaps.c',
  'raw_dump.c', 'reader.c', 'tracking.c',
)
# Other profilers' formats
symtool_sources += files(
  'bcc.c', 'chains.c', 'cpuprofile.c', 'documents.c', 'gperftools.c', 'heap.c', 'json_text.c',
  'labels.c', 'script_heading.c', 'speedscope.c',
)
symtool_dependencies += dependency('jansson')
symtool_sources += files('locations.c', 'protobuf.c')
