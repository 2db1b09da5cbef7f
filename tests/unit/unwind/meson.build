unit_tests += {
  'analysis': {'sources': files('test_analysis.c'), 'dependencies': [core_dep]},
  'merge': {'sources': files('test_merge.c'), 'dependencies': [core_dep]},
}
if host_machine.cpu_family() == 'x86_64'
  counted_allocations = declare_dependency(
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc')
  unit_tests += {
    'walk': {'sources': files('test_walk.c'), 'dependencies': [core_dep, counted_allocations]},
  }
endif

# Drivers for tests/live/unwind.
executable('check-analysis', 'check_analysis.c', dependencies: core_dep)
executable('replay-samples', 'replay.c', dependencies: libsym_dep)
