symtool_sources += files('chunks.c', 'layout.c', 'reader.c', 'writer.c')
symtool_dependencies += zstd
