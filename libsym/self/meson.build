core_sources += files('capture.c', 'here.c', 'self.c', 'survey.c', 'witness.c')
