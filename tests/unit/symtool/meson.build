if get_option('tools')
  foreach name : ['forms', 'outputs', 'profile', 'text']
    unit_tests += {'symtool-' + name: {
      'sources': files('test_@0@.c'.format(name)),
      'dependencies': [symtool_parts_dep],
    }}
  endforeach
endif
