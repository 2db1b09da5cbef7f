project('libsym', 'c',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 0.63',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
    '-Wformat=2', '-Wundef', '-Wno-missing-field-initializers', '-Wno-format-truncation'),
  language: 'c')

is_musl = cc.get_define('__GLIBC__', prefix: '#include <stdlib.h>') == ''
if is_musl
  add_project_arguments('-include', meson.project_source_root() / 'libsym/base/musl.h', language: 'c')
endif

xxhash = dependency('libxxhash')
libdeflate = dependency('libdeflate', required: false)
if not libdeflate.found()
  libdeflate = cc.find_library('deflate', has_headers: 'libdeflate.h')
endif
zstd = dependency('libzstd')
libelf = dependency('libelf')
threads = dependency('threads')

public_include = include_directories('libsym/include')
plugin_subdir = 'libsym' / 'plugins'

subdir('plugins')
subdir('libsym')
if get_option('tools')
  subdir('tools/symtool')
  subdir('examples')
  summary({'eBPF sampler': have_bpf, 'debuginfod': debuginfod.found()}, bool_yn: true)
  install_subdir('docs', install_dir: get_option('datadir') / 'doc/libsym', strip_directory: true,
    exclude_directories: 'man')
  install_subdir('examples', install_dir: get_option('datadir') / 'doc/libsym',
    exclude_files: 'meson.build', exclude_directories: '__pycache__')
endif
if get_option('tests')
  subdir('tests/unit')
  subdir('tools/bench')
  subdir('tests/fuzz')
endif
