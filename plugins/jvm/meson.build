plugin_parts += {'jvm': {
  'sources': files('blobs.c', 'frames.c', 'heap.c', 'history.c', 'interpreter.c', 'layout.c',
    'lines.c', 'map_names.c', 'methods.c', 'plan.c', 'plugin.c', 'shapes.c', 'sites.c',
    'spelling.c', 'step.c', 'stubs.c', 'tables.c', 'target.c', 'threads.c', 'zgc.c'),
  'dependencies': [],
}}
