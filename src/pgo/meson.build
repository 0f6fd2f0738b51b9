core_sources += files(
  'conversion.c',
  'count_summary.c',
  'flow.c',
  'pseudo_probes.c',
  'source_profile.c',
  'target.c',
  'traces.c',
)
