symtool_sources += files(
  'answers.c', 'binaries.c', 'chain_gaps.c', 'elf_facts.c', 'folders.c', 'forms.c',
  'forms_bpftrace.c', 'forms_dladdr.c', 'forms_hotspot.c', 'forms_kernel.c', 'forms_numbered.c',
  'grouper.c', 'listing.c', 'locator.c', 'naming.c', 'placing.c', 'queue.c', 'transcript.c',
)
symtool_dependencies += libelf
