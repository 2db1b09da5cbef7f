executable('profiler', 'profiler.c', dependencies: libsym_dep)
executable('perf_profiler', 'perf_profiler.c', dependencies: libsym_dep)
executable('tree_profiler', 'tree_profiler.c', dependencies: libsym_sampler_dep)
shared_module('self_profiler', 'self_profiler.c', name_prefix: '',
  dependencies: [libsym_dep, threads, dependency('dl'), cc.find_library('rt')])

if have_bpf
  executable('bpf_profiler', 'bpf_profiler.c', dependencies: [libsym_dep, libbpf])
  custom_target('bpf_profiler.bpf.o',
    input: 'bpf_profiler.bpf.c',
    output: 'bpf_profiler.bpf.o',
    depfile: 'bpf_profiler.bpf.d',
    command: bpf_compile,
    build_by_default: true,
  )
endif

# Not installed. Like any plugin from elsewhere, it is loaded by its path.
lua_sources = files('lua/frames.c', 'lua/functions.c', 'lua/holders.c', 'lua/names.c',
  'lua/plan.c', 'lua/plugin.c', 'lua/walk.c')
shared_module('lua', lua_sources,
  name_prefix: '',
  include_directories: public_include,
  gnu_symbol_visibility: 'hidden',
)
