symtool_sources += files(
  'answers.c', 'binaries.c', 'chain_gaps.c', 'code.c', 'elf_facts.c', 'folders.c', 'forms.c',
  'forms_bpftrace.c', 'forms_hotspot.c', 'forms_kernel.c', 'grouper.c', 'grouper_lines.c',
  'items.c', 'listing.c', 'locator.c', 'loggers.c', 'markup.c', 'naming.c', 'parts.c',
  'parts_words.c', 'placing.c', 'placing_checks.c', 'queue.c', 'screen.c', 'tokens.c',
  'transcript.c', 'transcript_lines.c', 'unpacking.c', 'words.c',
)
symtool_dependencies += [libelf, zstd, dependency('liblzma')]
