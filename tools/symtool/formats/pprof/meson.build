protobuf_command = [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@',
  '--c_out=@OUTDIR@', '@INPUT@']
pprof_messages = custom_target('profile.pb-c',
  input: 'profile.proto',
  output: ['profile.pb-c.c', 'profile.pb-c.h'],
  command: protobuf_command,
)

# The header is "formats/pprof/profile.pb-c.h".
symtool_sources += pprof_messages[0]
symtool_dependencies += declare_dependency(sources: pprof_messages[1],
  dependencies: dependency('libprotobuf-c'))
