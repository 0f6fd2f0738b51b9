unit_sources = files(
  'test_awaits.c',
  'test_bpf_hazard.c',
  'test_containers.c',
  'test_counts.c',
  'test_dwarf_ahead.c',
  'test_frame_view.c',
  'test_gate.c',
  'test_options.c',
  'test_preload.c',
  'test_recent.c',
  'test_shared_memory.c',
  'test_short_name.c',
  'test_statistics.c',
  'test_x86_decode.c',
  'test_symbols.c',
  'test_unwind.c',
  'unit.c',
)
unit_sources += option_sources
if host_machine.cpu_family() == 'x86_64'
  unit_sources += files('test_x86_emulator.c')
endif

cmocka = dependency('cmocka', required: false)
if cmocka.found()
  executable('unit-tests', unit_sources, dependencies: [core, cmocka], build_by_default: false)
endif
