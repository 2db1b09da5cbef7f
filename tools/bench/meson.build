executable('lookup-libsym', 'lookup.c', 'lookup_libsym.c', dependencies: [libsym_dep, threads])

# gcc ships libbacktrace in its own folders, where other compilers don't look.
gcc = find_program('gcc', required: false)
if gcc.found() and not meson.is_cross_build()
  backtrace_library = run_command(gcc, '-print-file-name=libbacktrace.a', check: false).stdout().strip()
  backtrace_header = import('fs').parent(backtrace_library) / 'include' / 'backtrace.h'
  if import('fs').exists(backtrace_header)
    executable('lookup-libbacktrace', 'lookup.c', 'lookup_libbacktrace.c',
      c_args: '-DBACKTRACE_HEADER="@0@"'.format(backtrace_header),
      include_directories: public_include,
      link_args: [backtrace_library, '-Wl,--wrap=dl_iterate_phdr'],
      dependencies: threads,
      pie: true,
    )
  endif
endif

libunwind = dependency('libunwind', required: false)
if libunwind.found() and host_machine.cpu_family() == 'x86_64'
  executable('hot-stack', 'hot_stack.c', dependencies: [libsym_dep, libunwind, dependency('libdw')])
endif

executable('processes', 'processes.c', dependencies: libsym_dep)
shared_module('pacer', '../../tests/workloads/self/pacer.c', name_prefix: '',
  include_directories: public_include, dependencies: [threads, dependency('dl')])
executable('stop-time', 'stop_time.c', dependencies: libsym_dep)
executable('unwinders', 'unwinders.c', dependencies: libsym_dep)
executable('timed', 'timed.c')
