foreach name : ['collector', 'replay']
  unit_tests += {'node_' + name: {
    'sources': files('test_@0@.c'.format(name)),
    'dependencies': [plugin_static_deps['node'], replay_dep, dependency('zlib')],
  }}
endforeach
unit_tests += {'node_sources': {
  'sources': files('test_sources.c'),
  'dependencies': [plugin_static_deps['node']],
}}
