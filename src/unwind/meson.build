core_sources += files(
  'cfi.c',
  'expression.c',
  'frame_pointers.c',
  'go.c',
  'outer/memory.c',
  'rule.c',
  'unwind.c',
)
