symtool_sources += files(
  'activity.c',
  'causes.c',
  'cgroup.c',
  'child.c',
  'containers.c',
  'cpu_events.c',
  'follower.c',
  'hotplug.c',
  'interpreters.c',
  'ledger.c',
  'perf.c',
  'procfs.c',
  'ptrace.c',
  'recording.c',
  'rings.c',
  'sampler.c',
  'scout.c',
  'selection.c',
  'session.c',
  'snapshot.c',
  'stops.c',
  'supervisor.c',
  'throttle.c',
  'ticker.c',
  'tracer.c',
  'waits.c',
)

libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('bpf'))
bpf_clang = find_program('clang', native: true, required: get_option('bpf'))
have_bpf = libbpf.found() and bpf_clang.found()
if have_bpf
  bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}[host_machine.cpu_family()]
  bpf_compile = [bpf_clang, '-target', 'bpf', '-O2', '-g', '-Wall', '-D__TARGET_ARCH_' + bpf_arch,
                 '-I' + meson.project_source_root() / 'libsym' / 'include',
                 '-idirafter', libbpf.get_variable('includedir')]
  # For a bpf target, clang doesn't look where a multiarch system keeps <asm/types.h>.
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  bpf_compile += ['-idirafter', '/usr/include' / multiarch,
                  '-idirafter', '/usr' / multiarch / 'include']
  bpf_compile += get_option('werror') ? ['-Werror'] : []
  bpf_compile += ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']

  bpf_object = custom_target('program.bpf.o',
    input: 'program.bpf.c',
    output: 'program.bpf.o',
    depfile: 'program.bpf.d',
    command: bpf_compile,
  )
  symtool_sources += custom_target('program_bytes.c',
    input: bpf_object,
    output: 'program_bytes.c',
    command: [find_program('embed.sh'), '@INPUT@', '@OUTPUT@'],
  )
  symtool_sources += files('bpf.c', 'doorbells.c', 'kernel_types.c', 'loader.c', 'wall.c')
  symtool_dependencies += libbpf
else
  symtool_sources += files('bpf_absent.c')
endif
