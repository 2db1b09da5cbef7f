executable('profiler', 'profiler.c', dependencies: libsym_dep)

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
