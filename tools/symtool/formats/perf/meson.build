symtool_sources += files(
  'chunks.c', 'embedded.c', 'header.c', 'here.c', 'kernel.c', 'ranges.c', 'reader.c', 'records.c',
  'replay.c', 'trust.c',
)
symtool_sources += custom_target('simpleperf.pb-c',
  input: 'simpleperf.proto',
  output: ['simpleperf.pb-c.c', 'simpleperf.pb-c.h'],
  command: protobuf_command,
)
symtool_dependencies += zstd
