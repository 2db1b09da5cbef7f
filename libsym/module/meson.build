core_sources += files(
  'canvas.c', 'demangle.c', 'elf_file.c', 'exports.c', 'file.c', 'go.c', 'index.c', 'module.c',
  'plt.c', 'pool.c', 'resolve.c', 'search.c', 'sections.c', 'store.c', 'symbols.c',
)
if import('fs').exists('cfi.c')
  core_sources += files('cfi.c')
endif
