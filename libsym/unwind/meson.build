core_sources += files(
  'chain.c', 'derive.c', 'hook_steps.c', 'merge.c', 'missing.c', 'native.c', 'planned.c', 'registers.c', 'rows.c', 'rules.c',
  'step.c', 'unwind.c',
)
