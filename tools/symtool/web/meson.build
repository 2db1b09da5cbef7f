page_sources = files(
  'page.html', 'styles/base.css', 'styles/parts.css', 'styles/views.css', 'styles/timeline.css',
  'styles/served.css',
)
# A script comes after those whose values it uses as it loads.
foreach script : [
  'dom', 'format',
  'model/thread-identity', 'model/profile', 'model/source', 'model/state', 'model/criteria',
  'model/tally', 'model/doubts',
  'model/languages', 'model/groups', 'model/comparison', 'model/pattern', 'model/listing',
  'model/call-tree', 'model/functions', 'model/selection', 'model/threads', 'model/series',
  'model/highlight', 'model/thread-states', 'model/lanes', 'model/spans', 'model/ticks',
  'model/own-frame', 'parts/wait-stack',
  'parts/widgets', 'parts/tooltip', 'parts/range-drag', 'parts/header', 'parts/facts',
  'parts/pinch', 'parts/filters', 'parts/chart', 'parts/toolbar', 'parts/legend',
  'views/flame-layout', 'views/flame-details', 'views/flame', 'views/flame-svg', 'views/table',
  'views/functions-source', 'views/functions', 'views/tree', 'views/threads', 'views/spans',
  'views/timeline-layout', 'views/timeline-paint', 'views/timeline-details',
  'views/timeline-range', 'views/timeline',
  'served/client', 'served/periods', 'served/parameters', 'served/queries', 'served/overview',
  'served/period-picker', 'served/actions', 'served/banner',
  'app', 'main',
]
  page_sources += files('src' / script + '.js')
endforeach

symtool_sources += custom_target('page.c',
  input: page_sources,
  output: 'page.c',
  command: [import('python').find_installation(), files('bundle.py'), '@OUTPUT@', '@INPUT@'],
)
