# These are made from symtool's --help. A cross build can't run its own symtool, and asks a native
# one of the same version.
helper = symtool
if meson.is_cross_build()
  helper = find_program('symtool', native: true, version: '== ' + meson.project_version(),
    required: false)
endif
summary('Manual pages and completion', helper.found(), bool_yn: true)
if not helper.found()
  subdir_done()
endif

datadir = get_option('datadir')
man1 = get_option('mandir') / 'man1'
outputs = ['symtool', '_symtool', 'symtool.fish', 'symtool.1']
folders = [datadir / 'bash-completion/completions', datadir / 'zsh/site-functions',
           datadir / 'fish/vendor_completions.d', man1]
foreach name : symtool_commands
  outputs += 'symtool-@0@.1'.format(name)
  folders += man1
endforeach

custom_target('manual',
  input: '../../../docs/cli.md',
  output: outputs,
  depend_files: ['helps.py', 'pages.py', 'shells.py'],
  command: [import('python').find_installation(), '-B', files('generate.py'), helper, '@INPUT@',
            '@OUTDIR@'],
  install: true,
  install_dir: folders,
)
