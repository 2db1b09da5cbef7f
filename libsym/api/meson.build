core_sources += files('budget.c', 'context.c', 'entries.c', 'listings.c', 'locate.c', 'names.c', 'objects.c', 'process.c',
  'samples.c', 'self.c', 'sources.c', 'stack.c', 'tracking.c')
