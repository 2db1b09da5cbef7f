plugin_parts += {'jvm': {
  'sources': files('allocators.c', 'arm64_interpreter.c', 'arm64_shapes.c', 'blobs.c', 'carriers.c',
    'frames.c', 'heap.c', 'history.c', 'interpreter.c', 'layout.c', 'lines.c', 'locks.c',
    'machine.c', 'map_names.c', 'methods.c', 'objects.c', 'parked.c', 'plan.c', 'plugin.c',
    'serials.c', 'shapes.c', 'sites.c', 'spelling.c', 'step.c', 'stubs.c', 'tables.c', 'target.c',
    'threads.c', 'x86_interpreter.c', 'x86_shapes.c', 'zgc.c'),
  'dependencies': [],
}}
