core_sources += files(
  'bpf_hazard.c',
  'cgroup.c',
  'cpus.c',
  'folder.c',
  'interrupt.c',
  'priority.c',
  'privileges.c',
  'proc.c',
  'program.c',
  'users.c',
  'watchdog.c',
)
