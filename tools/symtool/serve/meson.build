symtool_sources += files('answer.c', 'directory.c', 'excerpt.c', 'files.c', 'guard.c',
  'http.c', 'load.c', 'query.c', 'recorder.c', 'secret.c', 'server.c', 'sieve.c', 'store.c',
  'token.c', 'units.c', 'worker.c')

# Only its header is needed: the library is opened at run time.
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.71')
symtool_dependencies += [microhttpd.partial_dependency(compile_args: true), dependency('dl')]

configure_file(input: 'symtool.service.in', output: 'symtool.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
