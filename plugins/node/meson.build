plugin_parts += {'node': {
  'sources': files(
    'builtins.c', 'captured.c', 'classes.c', 'code.c', 'functions.c', 'heap.c', 'isolate.c',
    'layout.c', 'plan.c', 'plan_saving.c', 'plugin.c', 'positions.c', 'safepoints.c', 'scripts.c',
    'source_map.c', 'step.c',
  ),
  'dependencies': [jansson],
}}
