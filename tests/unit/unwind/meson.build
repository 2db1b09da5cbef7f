# Drivers for tests/live/unwind.
executable('check-analysis', 'check_analysis.c', dependencies: core_dep)
executable('replay-samples', 'replay.c', dependencies: libsym_dep)
