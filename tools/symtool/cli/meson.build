symtool_sources += files(
  'cache.c', 'debuginfod.c', 'download.c', 'messages.c', 'options.c', 'private.c', 'secret.c',
  'stall.c', 'symbols.c', 'units.c', 'writer.c', 'demangle.c',
)

# Only its header is needed: the library is opened at run time.
debuginfod = dependency('libdebuginfod', required: get_option('debuginfod'))
if debuginfod.found()
  symtool_dependencies += [debuginfod.partial_dependency(compile_args: true), dependency('dl')]
  symtool_c_args += '-DSYMTOOL_DEBUGINFOD'
endif
