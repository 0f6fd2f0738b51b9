host_folder = host_machine.cpu_family()
arch_agent_sources = files('agent.c', host_folder / 'agent.c')
# GCC's helpers for atomics call __getauxval, which musl lacks.
arch_agent_flags = host_folder == 'aarch64' ? ['-mno-outline-atomics'] : []
core_sources += files(
  'aarch64/arch.c',
  'aarch64/code_analysis.c',
  'aarch64/decode.c',
  'aarch64/format.c',
  'aarch64/go.c',
  'analysis.c',
  'arch.c',
  'code_walk.c',
  'x86_64/arch.c',
  'x86_64/code_analysis.c',
  'x86_64/decode.c',
  'x86_64/format.c',
  'x86_64/frame_edge.c',
  'x86_64/frame_size.c',
  'x86_64/go.c',
  'ptrace.c',
  host_folder / 'ptrace.c',
)

if host_folder == 'x86_64'
  core_sources += files(
    'shadow_memory.c',
    'x86_64/emulator/emulator.c',
    'x86_64/emulator/integer.c',
    'x86_64/emulator/operation.c',
    'x86_64/emulator/simd.c',
  )
else
  core_sources += files('no_emulator.c')
endif
