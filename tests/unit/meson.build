# Each folder adds its cmocka programs: name -> {'sources': [...], 'dependencies': [...]}.
unit_tests = {}
foreach folder : ['core', 'module', 'unwind', 'python', 'jvm', 'dotnet', 'node', 'symtool', 'inputs',
                  'exports', 'faults', 'tracker', 'sampler', 'ruby', 'php', 'self']
  subdir(folder)
endforeach

cmocka = dependency('cmocka')
foreach name, parts : unit_tests
  program = executable('test-' + name, parts['sources'],
    c_args: '-DTEST_SOURCE_DIR="@0@"'.format(meson.project_source_root() / 'tests'),
    include_directories: include_directories('.'),
    dependencies: parts['dependencies'] + cmocka,
  )
  test(name, program, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 300)
endforeach
