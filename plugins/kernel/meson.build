plugin_parts += {'kernel': {
  'sources': files('extents.c', 'kallsyms.c', 'modules.c', 'oracle.c', 'plugin.c',
                   'vmlinux.c'),
  'dependencies': [threads],
}}
