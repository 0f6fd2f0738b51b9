# The object is held inside corecut as the `struct embedded_file` capture_object. Some of the
# kernel's headers are in a folder that clang does not search for the BPF target. What it needs of
# them is the same on every processor, so the building machine's serve.
multiarch = build_machine.cpu_family() + '-linux-gnu'
capture_object = custom_target(
  input: 'capture.bpf.c',
  output: 'capture.bpf.o',
  depfile: 'capture.bpf.d',
  command: [
    clang, '-target', 'bpf', '-mcpu=v2', '-ffreestanding', '-O2', '-g', '-Wall',
    get_option('werror') ? ['-Werror'] : [],
    # BPF_CORE_READ of an older libbpf declares a const variable and then fills it.
    '-Wno-unknown-warning-option', '-Wno-default-const-init-var-unsafe',
    '-DBPF_FOR_' + host_folder,
    '-I', meson.project_source_root() / 'src', '-idirafter', '/usr/include' / multiarch,
    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)
core_sources += custom_target(input: capture_object, output: 'capture_object.c', command: embed)
