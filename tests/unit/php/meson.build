unit_tests += {'php-replay': {
  'sources': files('test_replay.c'),
  'dependencies': [plugin_static_deps['php'], replay_dep, dependency('zlib')],
}}
