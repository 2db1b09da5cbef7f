# Another project, whose language standard is not libsym's.
project('consumer', 'c', default_options: ['c_std=gnu99'])

options = ['tools=false']
executable('shared', 'profiler.c', c_args: '-D_GNU_SOURCE',
  dependencies: dependency('libsym', version: '>= 1.0', default_options: options))
executable('static', 'profiler.c', c_args: '-D_GNU_SOURCE',
  dependencies: dependency('libsym', static: true, default_options: options))
