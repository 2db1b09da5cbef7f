unit_tests += {'jvm_spelling': {
  'sources': files('test_spelling.c'),
  'dependencies': [plugin_static_deps['jvm']],
}}
unit_tests += {'jvm_replay': {
  'sources': files('test_replay.c'),
  'dependencies': [plugin_static_deps['jvm'], replay_dep, dependency('zlib')],
}}
unit_tests += {'jvm_history': {
  'sources': files('test_history.c'),
  'dependencies': [plugin_static_deps['jvm']],
}}
unit_tests += {'jvm_arm64': {
  'sources': files('test_arm64.c'),
  'dependencies': [plugin_static_deps['jvm']],
}}
