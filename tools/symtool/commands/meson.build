# In the order of symtool --help
symtool_commands = ['record', 'report', 'diff', 'top', 'serve', 'dump', 'resolve', 'doctor',
                    'addr2line', 'llvm-symbolizer']
symtool_sources += files(
  'diff.c', 'doctor.c', 'dump.c', 'dump_core.c', 'dump_listings.c', 'dump_prepare.c', 'record.c',
  'report.c', 'resolve.c', 'serve.c', 'top.c',
  'addr2line.c', 'llvm_symbolizer.c',
)
