core_sources += files('archives.c', 'gdb_jit.c', 'jit_names.c', 'jitdump.c', 'mapped_files.c', 'mappings.c', 'memory.c', 'moved_code.c',
  'perf_map.c', 'proc_status.c', 'record.c', 'space.c')
procfs_source = files('procfs.c')
core_sources += procfs_source
