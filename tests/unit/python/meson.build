# The mock host, for any plugin's unit tests and fuzzers, and the program that makes its tapes.
replay_dep = declare_dependency(sources: files('../../replay/replay.c'),
  include_directories: [public_include, include_directories('../../replay')])
executable('replay-record', '../../replay/record.c',
  dependencies: [libsym_dep, cc.find_library('dl', required: false)])

unit_tests += {
  'python-replay': {'sources': files('replay_test.c'),
    'dependencies': [plugin_static_deps['python'], replay_dep]},
  'python-tables': {'sources': files('tables_test.c'),
    'dependencies': [plugin_static_deps['python']]},
}
