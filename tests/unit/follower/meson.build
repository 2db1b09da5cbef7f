if get_option('tools')
  faked = ['clock_gettime', 'cpu_events_open', 'cpu_events_renew', 'message_warning',
           'procfs_descendants', 'procfs_live_thread', 'rings_attach', 'rings_attach_each',
           'rings_close', 'rings_open', 'selection_list', 'selection_wants', 'tracer_may_read']
  unit_tests += {'follower': {
    'sources': files('fake_kernel.c', 'test_follower.c'),
    'dependencies': [symtool_parts_dep,
                     declare_dependency(link_args: '-Wl,--wrap=' + ',--wrap='.join(faked))],
  }}
  unit_tests += {'throttle': {
    'sources': files('test_throttle.c'),
    'dependencies': [symtool_parts_dep, declare_dependency(link_args: '-Wl,--wrap=recording_push')],
  }}
endif
