if get_option('tools')
  unit_tests += {'perf-records': {
    'sources': files('test_perf_records.c'),
    'dependencies': [symtool_parts_dep],
  }}
endif
