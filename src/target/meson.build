core_sources += files(
  'child.c',
  'control.c',
  'descendants.c',
  'mapped_files.c',
  'memory.c',
  'pause.c',
  'process_tree.c',
  'run.c',
)
