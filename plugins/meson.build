# Each folder adds its entry: name -> {'sources': [...], 'dependencies': [...]}.
plugin_parts = {}
subdir('kernel')
subdir('python')
subdir('jvm')
subdir('go')
subdir('php')
subdir('ruby')
jansson = dependency('jansson', required: get_option('tools') or get_option('tests'))
if jansson.found()
  subdir('dotnet')
  subdir('node')
else
  warning('without jansson there are no plugins for .NET and Node, whose frames will have no names')
endif
summary('Plugins', plugin_parts.keys(), list_sep: ' ')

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
  # Unit tests link this, to reach what the plugin hides.
  archive = static_library('sym-' + name, parts['sources'],
    c_args: '-DSYM_PLUGIN_STATIC',
    include_directories: includes,
    dependencies: parts['dependencies'],
    build_by_default: false,
  )
  plugin_static_deps += {name: declare_dependency(link_with: archive,
    include_directories: includes, dependencies: parts['dependencies'])}
endforeach
