core_sources += files(
  'cfi.c',
  'expression.c',
  'frame_pointers.c',
  'go.c',
  'missing_registers.c',
  'outer/memory.c',
  'rule.c',
  'unwind.c',
)
