parked = custom_target('parked',
  input: '../../workloads/faults/parked.c',
  output: 'parked',
  command: [cc.cmd_array(), '-O2', '-g', '-D_GNU_SOURCE', '-static', '-Wl,--build-id', '@INPUT@',
            '-o', '@OUTPUT@'],
)
parked_dep = declare_dependency(sources: parked,
  compile_args: '-DPARKED="@0@"'.format(parked.full_path()))

scenarios = files('calls.c', 'subjects.c')
plugin_prefix = '-DPLUGIN_PREFIX="@0@/@1@-"'
wrap_allocations = '-Wl,--wrap=' + ',--wrap='.join(['malloc', 'calloc', 'realloc', 'aligned_alloc',
  'posix_memalign', 'strdup', 'strndup', 'mmap64', 'mprotect'])

# The plugins, linked again to allocate through the program that loads them.
failing_plugins = []
foreach plugin : plugins
  failing_plugins += shared_module('failing-' + plugin.name(),
    name_prefix: '',
    objects: plugin.extract_all_objects(recursive: true),
    dependencies: plugin_parts[plugin.name()]['dependencies'],
    link_args: wrap_allocations,
  )
endforeach
failing_prefix = plugin_prefix.format(meson.current_build_dir(), 'failing')
sweep_dep = declare_dependency(
  compile_args: failing_prefix,
  link_whole: static_library('sweep', scenarios, 'sweep.c', 'failing.c',
    c_args: failing_prefix,
    dependencies: core_dep.partial_dependency(includes: true, compile_args: true)),
  sources: custom_target(input: failing_plugins, output: 'failing-plugins',
    command: ['touch', '@OUTPUT@']),
  dependencies: core_dep,
  link_args: [wrap_allocations, '-Wl,--export-dynamic-symbol=__wrap_*'],
)
unit_tests += {
  'allocations': {'sources': files('test_allocations.c'),
                  'dependencies': [sweep_dep, samples_dep, parked_dep]},
  'tapes': {'sources': files('test_tapes.c'),
            'dependencies': [sweep_dep, replay_dep, dependency('zlib')]},
}

# Drivers for tests/live/faults, which builds them.
if get_option('b_sanitize') == 'none'
  executable('fail-allocations', 'fail_allocations.c',
    dependencies: sweep_dep,
    link_args: '-fsanitize=leak',
    build_by_default: false,
  )

  # Without optimisation, because compiling takes longer than the run.
  watched = ['-fsanitize=thread', '-O0', '-g1', '-w', '-U_FORTIFY_SOURCE']
  watched_plugins = []
  foreach name, parts : plugin_parts
    watched_plugins += shared_module('watched-' + name, parts['sources'],
      name_prefix: '',
      c_args: watched,
      include_directories: [public_include, include_directories('../../../plugins' / name)],
      dependencies: parts['dependencies'],
      gnu_symbol_visibility: 'hidden',
      link_args: '-fsanitize=thread',
      build_by_default: false,
    )
  endforeach
  executable('races', 'races.c', scenarios, core_sources,
    c_args: [watched, plugin_prefix.format(meson.current_build_dir(), 'watched'),
             '-DSYM_VERSION=""', '-DSYM_PLUGIN_SUBDIR=""', '-DSYM_LIBDIR=""'],
    include_directories: core_include,
    dependencies: core_dependencies + iberty,
    link_depends: watched_plugins,
    link_args: ['-fsanitize=thread', '-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_mutex_unlock'],
    build_by_default: false,
  )
endif
