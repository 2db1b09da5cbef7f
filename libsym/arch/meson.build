core_sources += files('analysis.c', 'decode.c', 'decode_arm64.c', 'decode_x86.c', 'idioms.c',
  'machine.c', 'values.c')
