symtool_sources += files(
  'folded.c', 'json_lines.c', 'perf_script.c', 'pprof.c', 'printed.c', 'printed_gaps.c', 'reader.c',
  'perf/chunks.c', 'perf/embedded.c', 'perf/header.c', 'perf/here.c', 'perf/kernel.c', 'perf/ranges.c',
  'perf/reader.c', 'perf/records.c', 'perf/replay.c', 'perf/sample.c',
)
symtool_sources += custom_target('simpleperf.pb-c',
  input: 'simpleperf.proto',
  output: ['simpleperf.pb-c.c', 'simpleperf.pb-c.h'],
  command: protobuf_command,
)
symtool_dependencies += [zstd, dependency('jansson')]
