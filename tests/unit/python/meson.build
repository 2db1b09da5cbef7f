subdir('../../replay')
unit_tests += {
  'python-replay': {'sources': files('replay_test.c'),
    'dependencies': [plugin_static_deps['python'], replay_dep]},
  'python-tables': {'sources': files('tables_test.c'),
    'dependencies': [plugin_static_deps['python']]},
}
