core_sources += files('jit_names.c', 'jitdump.c', 'mapped_files.c', 'mappings.c', 'memory.c',
  'perf_map.c', 'procfs.c', 'space.c')
