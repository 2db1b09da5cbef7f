plugin_parts += {'ruby': {
  'sources': files('anchors.c', 'arm64.c',
    'binary.c', 'classes.c', 'frames.c', 'functions.c', 'identity.c',
    'identity_plan.c', 'jit.c', 'lines.c', 'objects.c', 'plan.c', 'plugin.c', 'threads.c',
    'walk.c'),
  'dependencies': [],
}}
