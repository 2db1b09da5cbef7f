if get_option('tools')
  unit_tests += {'symtool-labels': {
    'sources': files('test_labels.c'),
    'dependencies': [symtool_parts_dep],
  }}
  unit_tests += {'symtool-picture': {
    'sources': files('test_picture.c'),
    'dependencies': [symtool_parts_dep],
  }}
endif
