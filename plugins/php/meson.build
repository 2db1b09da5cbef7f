plugin_parts += {'php': {
  'sources': files('binary.c', 'fibers.c', 'frameless.c', 'frames.c', 'functions.c', 'jit.c',
    'native.c', 'plan.c', 'plugin.c', 'prologue.c', 'regex.c', 'walk.c'),
  'dependencies': [],
}}
