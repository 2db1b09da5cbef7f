foreach name : ['formats', 'layout', 'spelling', 'unwind_codes']
  unit_tests += {'dotnet-' + name: {
    'sources': files('test_@0@.c'.format(name)),
    'dependencies': [plugin_static_deps['dotnet']],
  }}
endforeach
unit_tests += {'dotnet-replay': {
  'sources': files('test_replay.c'),
  'dependencies': [plugin_static_deps['dotnet'], replay_dep, dependency('zlib')],
}}
