core_sources += files('ahead.c', 'budget.c', 'containers.c', 'dead_files.c', 'events.c', 'feed.c',
  'labels.c', 'perf_decoder.c', 'perf_format.c', 'perf_sample.c', 'plan_requests.c', 'pods.c',
  'processes.c', 'queue.c', 'samples.c', 'services.c', 'tasks.c', 'threads.c', 'upkeep.c')
