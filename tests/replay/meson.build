# The mock host, for any plugin's unit tests and fuzzers, and the program that makes its tapes.
replay_dep = declare_dependency(sources: files('replay.c'),
  include_directories: [public_include, include_directories('.')])
executable('replay-record', 'record.c',
  dependencies: [libsym_dep, cc.find_library('dl', required: false)])
