symtool_sources += files('attach.c', 'core.c', 'image.c', 'link_map.c')
symtool_dependencies += libelf
