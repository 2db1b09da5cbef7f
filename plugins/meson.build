# Each folder adds its entry: name -> {'sources': [...], 'dependencies': [...]}.
plugin_parts = {}
subdir('kernel')
subdir('python')
subdir('jvm')
subdir('dotnet')

plugins = []
plugin_static_deps = {}
foreach name, parts : plugin_parts
  includes = [public_include, include_directories(name)]
  plugins += shared_module(name, parts['sources'],
    name_prefix: '',
    include_directories: includes,
    dependencies: parts['dependencies'],
    gnu_symbol_visibility: 'hidden',
    link_args: get_option('b_sanitize') == 'none' ? ['-Wl,--no-undefined'] : [],
    install: true,
    install_dir: get_option('libdir') / plugin_subdir,
  )
  # For unit tests, and for projects that link a plugin in.
  archive = static_library('sym-' + name, parts['sources'],
    c_args: '-DSYM_PLUGIN_STATIC',
    include_directories: includes,
    dependencies: parts['dependencies'],
    build_by_default: false,
  )
  plugin_static_deps += {name: declare_dependency(link_with: archive,
    include_directories: includes, dependencies: parts['dependencies'])}
endforeach
