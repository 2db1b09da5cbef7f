symtool_sources += files(
  'gnu.c', 'llvm.c', 'llvm_json.c', 'llvm_text.c', 'session.c', 'spelling.c',
)
