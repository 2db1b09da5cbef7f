symtool_sources += files(
  'folded.c', 'printed.c', 'reader.c',
  '../../commands/report.c', '../../profile/filter.c',
)
symtool_commands += 'report'
symtool_dependencies += [zstd, dependency('jansson')]
