if not get_option('tools')
  subdir_done()
endif

# With libFuzzer's instrumentation, as `tools/dev fuzz` builds, these programs fuzz. In any other
# build they replay the seeds and what fuzzing has found.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
fuzz_driver = static_library('fuzz-driver', 'fuzz.c', fuzzing ? 'libfuzzer.c' : 'replay_main.c',
  include_directories: public_include)

# Tracing the mock host's searches would take most of the time.
tapes = static_library('fuzz-tapes', 'targets/tapes.c',
  c_args: fuzzing ? ['-O2', '-fno-sanitize=fuzzer-no-link,address,undefined'] : [],
  dependencies: replay_dep,
)
tapes_dep = declare_dependency(link_with: tapes)
fuzz_programs = {
  'library': [core_dep, declare_dependency(sources: 'targets/modules.c')],
  'tracker': [core_dep, declare_dependency(sources: tracker_model_sources,
                                           include_directories: include_directories('../unit'))],
  'symtool': [symtool_parts_dep, declare_dependency(sources: 'targets/channels.c')],
  'python': [plugin_static_deps['python'], tapes_dep],
  'jvm': [plugin_static_deps['jvm'], tapes_dep],
  'dotnet': [plugin_static_deps['dotnet'], tapes_dep],
  'php': [plugin_static_deps['php'], tapes_dep],
  'ruby': [plugin_static_deps['ruby'], tapes_dep],
  'node': [plugin_static_deps['node'], tapes_dep],
  'kernel': [plugin_static_deps['kernel']],
  'lua': [declare_dependency(sources: lua_sources, compile_args: '-DSYM_PLUGIN_STATIC',
                             include_directories: public_include), tapes_dep],
}

fuzzers = []
foreach name, dependencies : fuzz_programs
  fuzzers += executable('fuzz-' + name, 'targets' / name + '.c',
    c_args: '-DPLUGIN_DIR="@0@"'.format(meson.project_build_root() / 'plugins'),
    link_args: fuzzing ? ['-fsanitize=fuzzer'] : [],
    link_whole: fuzz_driver,
    dependencies: dependencies,
  )
endforeach
alias_target('fuzzers', fuzzers, plugins, symtool)

if not fuzzing
  test('fuzz-corpus', import('python').find_installation(),
    args: ['-B', files('replay.py'), meson.project_build_root()],
    depends: fuzzers + plugins + symtool,
    protocol: 'tap',
    timeout: 900,
  )
endif
