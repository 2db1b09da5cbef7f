core_sources += files(
  'attributes.c', 'cache.c', 'cache_check.c', 'canvas.c', 'cfi.c', 'cython.c',
  'cython_lines.c', 'cython_names.c', 'debug_info.c', 'demangle.c', 'fde_ranges.c',
  'elf_file.c', 'exports.c', 'file.c', 'go.c', 'go_lines.c', 'index.c', 'lines.c', 'module.c',
  'names.c', 'namesakes.c', 'open.c', 'outline.c', 'plt.c', 'pool.c', 'relocation.c', 'resolve.c', 'scopes.c',
  'search.c', 'sections.c', 'sframe.c', 'spill.c', 'split.c', 'store.c', 'symbols.c', 'units.c',
  'release.c', 'details.c', 'sources.c', 'symbol_list.c',
  'folding.c', 'jit_object.c', 'likeness.c', 'section_stream.c',
)
