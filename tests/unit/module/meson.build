# One small library as several toolchains would leave it.
sample_source = files('../../workloads/symbols/first.c', '../../workloads/symbols/second.c')
samples = []
foreach name, flags : {
  'dwarf5': ['-gdwarf-5', '-Wl,--build-id'],
  'dwarf4': ['-gdwarf-4', '-ffunction-sections', '-Wl,--build-id'],
  'dwarf2': ['-gdwarf-2', '-Wl,--build-id=none'],
  'packed': ['-g', '-gz', '-Wl,--build-id'],
}
  samples += custom_target('sample-' + name,
    input: sample_source,
    output: name + '.elf',
    command: [cc.cmd_array(), '-O2', '-shared', '-fPIC', flags, '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach
samples_dep = declare_dependency(sources: samples,
  compile_args: '-DSAMPLE_DIR="@0@"'.format(meson.current_build_dir()))
wrapped_dep = declare_dependency(link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc')

unit_tests += {
  'demangle': {'sources': files('test_demangle.c'), 'dependencies': [core_dep]},
  'lines': {'sources': files('test_lines.c'), 'dependencies': [core_dep, samples_dep]},
  'spill': {'sources': files('test_spill.c'), 'dependencies': [core_dep]},
  'store': {'sources': files('test_store.c', 'fixture.c'), 'dependencies': [core_dep, samples_dep]},
  'index': {'sources': files('test_index.c', 'fixture.c'),
            'dependencies': [core_dep, samples_dep, wrapped_dep]},
}
