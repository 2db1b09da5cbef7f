plugin_parts += {'node': {
  'sources': files(
    'builtins.c', 'captured.c', 'classes.c', 'code.c', 'functions.c', 'heap.c', 'layout.c',
    'plan.c', 'plugin.c', 'positions.c', 'safepoints.c', 'scripts.c', 'source_map.c', 'step.c',
  ),
  'dependencies': [jansson],
}}
