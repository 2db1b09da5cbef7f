faked = ['access_may_read', 'clock_gettime', 'cpu_events_open', 'cpu_events_renew', 'kill',
         'procfs_descendants', 'procfs_live_thread', 'procfs_read', 'procfs_thread_stat',
         'procfs_threads', 'rings_attach', 'rings_attach_each', 'rings_close', 'rings_open',
         'selection_list', 'selection_wants', 'process_create', 'sym_process_refresh']
unit_tests += {
  'follower': {
    'sources': files('fake_kernel.c', 'test_follower.c'),
    'dependencies': [sampler_core_dep,
                     declare_dependency(link_args: '-Wl,--wrap=' + ',--wrap='.join(faked))],
  },
  'thinning': {'sources': files('test_thinning.c'), 'dependencies': [sampler_core_dep]},
  'throttle': {'sources': files('test_throttle.c'), 'dependencies': [sampler_core_dep]},
  'tracer': {'sources': files('test_tracer.c'), 'dependencies': [sampler_core_dep]},
  'waits': {'sources': files('test_waits.c'),
            'dependencies': [sampler_core_dep, cc.find_library('m')]},
}
