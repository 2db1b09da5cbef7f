tracker_model_sources = files('machine.c', 'model.c', 'records.c')
unit_tests += {
  'tracker-ahead': {'sources': files('records.c', 'test_ahead.c'), 'dependencies': [core_dep]},
  'tracker-budget': {'sources': files('test_budget.c'), 'dependencies': [core_dep]},
  'tracker-containers': {'sources': files('test_containers.c'), 'dependencies': [core_dep]},
  'tracker-services': {'sources': files('test_services.c'), 'dependencies': [core_dep]},
  'tracker-threads': {'sources': files('test_threads.c'), 'dependencies': [core_dep]},
  'tracker-events': {'sources': files('records.c', 'test_events.c'), 'dependencies': [core_dep]},
  'tracker-properties': {
    'sources': files('test_properties.c', '../faults/failing.c') + tracker_model_sources,
    'dependencies': [core_dep, declare_dependency(link_args: wrap_allocations)],
  },
}
