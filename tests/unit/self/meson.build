# Two libraries with the same code, but for one name. Those of the second pair have no build ID.
twins = []
foreach name, id : {'left': 'sha1', 'rite': 'sha1', 'east': 'none', 'west': 'none'}
  twins += custom_target('twin-' + name,
    input: '../../workloads/self/twin.c',
    output: 'twin-@0@.so'.format(name),
    command: [cc.cmd_array(), '-O1', '-shared', '-fPIC', '-DNAME=' + name, '-Wl,--build-id=' + id,
              '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach
twins_dep = declare_dependency(sources: twins,
  compile_args: '-DTWIN_PREFIX="@0@/twin-"'.format(meson.current_build_dir()))

unit_tests += {
  'runner': {'sources': files('test_runner.c'), 'dependencies': [core_dep]},
  'self': {'sources': files('test_self.c', 'inside.c'), 'dependencies': [core_dep]},
  'self-changes': {'sources': files('test_changes.c', 'inside.c'),
                   'dependencies': [core_dep, twins_dep]},
}

# Drivers for tests/live/self.
executable('plan-coverage', '../../replay/coverage.c', dependencies: core_dep)
executable('self-soak', '../../workloads/self/soak.c',
  dependencies: [libsym_dep, threads, twins_dep, dependency('dl'), cc.find_library('rt')])
