symtool_sources += files('holes.c', 'lines.c', 'prefixes.c', 'raw_dump.c', 'scan.c', 'source.c')
subdir('text')

# libdeflate wants all its input at once, and a pipe has no end.
symtool_dependencies += [dependency('zlib'), dependency('jansson'), libelf]
