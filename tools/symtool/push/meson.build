symtool_sources += files('delivery.c', 'holdback.c', 'ingest.c', 'otlp.c', 'pusher.c',
  'series.c')

# Only its header is needed: the library is opened at run time.
symtool_dependencies += dependency('libcurl', version: '>= 7.66').partial_dependency(compile_args: true)
