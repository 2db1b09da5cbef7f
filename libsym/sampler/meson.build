sampler_sources = files(
  'api.c', 'choice.c', 'inquiries.c', 'outbox.c', 'priority.c', 'sampler.c', 'worker.c',
  'bpf/causes.c', 'bpf/waits.c',
  'events/event.c',
  'perf/cpu_events.c', 'perf/events.c', 'perf/follower.c', 'perf/hotplug.c', 'perf/interpreters.c',
  'perf/exec_watch.c', 'perf/huge_frames.c',
  'perf/method.c', 'perf/rings.c', 'perf/throttle.c',
  'ptrace/activity.c', 'ptrace/ledger.c', 'ptrace/method.c', 'ptrace/report_watch.c',
  'ptrace/snapshot.c', 'ptrace/stops.c', 'ptrace/ticker.c', 'ptrace/tracer.c',
  'targets/access.c', 'targets/cgroup.c', 'targets/process_scan.c', 'targets/selection.c',
)
sampler_sources += custom_target('calls.inc',
  output: 'calls.inc',
  capture: true,
  command: [find_program('events/list_calls.sh'), cc.cmd_array(), get_option('c_args')],
)
sampler_dependencies = [threads]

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
    input: 'bpf/program.bpf.c',
    output: 'program.bpf.o',
    depfile: 'program.bpf.d',
    command: bpf_compile,
  )
  sampler_sources += custom_target('program_bytes.c',
    input: bpf_object,
    output: 'program_bytes.c',
    command: [find_program('bpf/embed.sh'), '@INPUT@', '@OUTPUT@'],
  )
  sampler_sources += files('bpf/doorbells.c', 'bpf/kernel_types.c', 'bpf/loader.c', 'bpf/method.c',
    'bpf/pacing.c', 'bpf/ring.c', 'bpf/support.c', 'bpf/thread_filter.c', 'bpf/wall.c')
  sampler_sources += files('bpf/events.c', 'events/closer.c', 'events/kernel_probes.c',
    'events/probes.c', 'events/uprobes.c')
  sampler_dependencies += libbpf
else
  sampler_sources += files('bpf/absent.c')
endif

# Unit tests link this with the core, to reach what the library hides.
sampler_core = static_library('samplercore', sampler_sources,
  include_directories: core_include,
  dependencies: sampler_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
sampler_core_dep = declare_dependency(link_with: sampler_core,
  dependencies: [core_dep, sampler_dependencies])
shared_objects = core.extract_objects(sized_source, procfs_source)

sampler_script = meson.current_source_dir() / 'libsym-sampler.map'
libsym_sampler = shared_library('sym-sampler',
  link_whole: sampler_core,
  objects: shared_objects,
  dependencies: [libsym_dep, sampler_dependencies],
  link_args: '-Wl,--version-script=' + sampler_script,
  link_depends: sampler_script,
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
libsym_sampler_dep = declare_dependency(link_with: libsym_sampler, dependencies: libsym_dep)
meson.override_dependency('libsym-sampler', libsym_sampler_dep, static: false)

sealed_sampler = custom_target('sealed-sampler',
  input: [sampler_core, shared_objects],
  output: 'libsym-sampler.o',
  command: [seal, '@OUTPUT@', 'sym_sampler_*', tools_of_seal,
            '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
)
libsym_sampler_static_dep = declare_dependency(
  link_with: static_library('sym-sampler', sealed_sampler, install: true),
  dependencies: [libsym_static_dep, sampler_dependencies])
meson.override_dependency('libsym-sampler', libsym_sampler_static_dep, static: true)

sampler_private_libraries = (have_bpf ? ['-lbpf'] : []) + ['-pthread']
configure_file(input: 'libsym-sampler.pc.in', output: 'libsym-sampler.pc', install_dir: pc_folder,
  configuration: pc_settings + {'private_libraries': ' '.join(sampler_private_libraries)})
