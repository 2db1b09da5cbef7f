symtool_sources += files('forms.c', 'lines.c', 'locator.c', 'prefixes.c', 'scan.c', 'source.c')

# libdeflate wants all its input at once, and a pipe has no end.
symtool_dependencies += dependency('zlib')
