otlp_messages = custom_target('profiles.pb-c',
  input: 'profiles.proto',
  output: ['profiles.pb-c.c', 'profiles.pb-c.h'],
  command: protobuf_command,
)

# The header is "formats/otlp/profiles.pb-c.h".
symtool_sources += otlp_messages[0]
symtool_dependencies += declare_dependency(sources: otlp_messages[1])
symtool_sources += files(
  'conventions.c', 'dictionary.c', 'export.c', 'links.c', 'reader.c', 'reader_json.c',
  'reader_stacks.c', 'request.c',
)
