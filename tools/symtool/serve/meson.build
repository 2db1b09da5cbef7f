symtool_sources += files(
  'answer.c', 'exact.c', 'excerpt.c', 'guard.c', 'http.c', 'inputs.c', 'query.c', 'recorder.c',
  'server.c', 'sieve.c', 'token.c', 'worker.c',
)

# Only its header is needed: the library is opened at run time.
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.71')
symtool_dependencies += [microhttpd.partial_dependency(compile_args: true), dependency('dl')]

configure_file(input: 'symtool.service.in', output: 'symtool.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
