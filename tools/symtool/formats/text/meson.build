symtool_sources += files('lines.c', 'prefixes.c', 'scan.c', 'source.c')

# libdeflate wants all its input at once, and a pipe has no end.
symtool_dependencies += dependency('zlib')
