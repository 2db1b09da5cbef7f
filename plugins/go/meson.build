plugin_parts += {'go': {
  'sources': files('goroutines.c', 'layout.c', 'plan.c', 'plugin.c', 'switches.c'),
  'dependencies': [],
}}
