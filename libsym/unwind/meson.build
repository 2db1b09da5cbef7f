core_sources += files('derive.c', 'merge.c', 'native.c', 'rows.c', 'rules.c', 'step.c', 'unwind.c')
