foreach name : ['api', 'files', 'jit_names', 'kit', 'mappings', 'memory']
  unit_tests += {name: {'sources': files('test_@0@.c'.format(name)), 'dependencies': [core_dep]}}
endforeach
