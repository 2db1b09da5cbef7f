foreach folder : ['text', 'pprof', 'write', 'read', 'perf', 'symrec']
  subdir(folder)
endforeach
