unit_tests += {'jvm_spelling': {
  'sources': files('test_spelling.c'),
  'dependencies': [plugin_static_deps['jvm']],
}}
