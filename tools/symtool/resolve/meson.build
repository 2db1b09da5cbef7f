symtool_sources += files(
  'answers.c', 'binaries.c', 'chain_gaps.c', 'code.c', 'elf_facts.c', 'folders.c', 'forms.c',
  'forms_bpftrace.c', 'forms_hotspot.c', 'forms_kernel.c', 'grouper.c', 'grouper_lines.c',
  'items.c', 'listing.c', 'locator.c', 'markup.c', 'naming.c', 'parts.c', 'parts_names.c',
  'parts_numbers.c', 'placing.c', 'placing_checks.c', 'queue.c', 'screen.c', 'transcript.c',
  'words.c',
)
symtool_dependencies += libelf
