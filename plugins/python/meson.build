plugin_parts += {'python': {
  'sources': files('anchors.c', 'awaiters.c', 'awaits.c', 'classes.c', 'code.c', 'frames.c',
    'generated.c', 'greenlets.c', 'layout.c', 'lines.c', 'name_plan.c', 'names.c', 'native.c',
    'objects.c', 'plan.c', 'plugin.c', 'runtime.c', 'states.c', 'task_list.c', 'tasks.c', 'walk.c'),
  'dependencies': [],
}}
