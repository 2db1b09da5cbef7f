unit_tests += {'node_replay': {
  'sources': files('test_replay.c'),
  'dependencies': [plugin_static_deps['node'], replay_dep, dependency('zlib')],
}}
unit_tests += {'node_sources': {
  'sources': files('test_sources.c'),
  'dependencies': [plugin_static_deps['node']],
}}
