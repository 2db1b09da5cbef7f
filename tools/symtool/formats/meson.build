foreach folder : ['text', 'pprof', 'write', 'read', 'perf', 'symrec', 'otlp']
  subdir(folder)
endforeach
