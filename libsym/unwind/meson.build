core_sources += files('derive.c', 'merge.c', 'native.c', 'registers.c', 'rows.c', 'rules.c', 'step.c', 'unwind.c')
