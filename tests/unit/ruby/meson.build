unit_tests += {'ruby-replay': {
  'sources': files('test_replay.c'),
  'dependencies': [plugin_static_deps['ruby'], replay_dep, dependency('zlib')],
}}
