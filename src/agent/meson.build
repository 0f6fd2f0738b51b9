# Each agent is a shared object that needs only libc, and is held inside corecut as the
# `struct embedded_file` NAME_agent.

# For an agent that follows the program into those that it starts.
common_sources = files(
  '../base/alloc.c',
  '../base/buffer.c',
  '../base/error.c',
  '../base/fs/file.c',
  '../inject/preload_obstacle.c',
  '../sys/program.c',
  'common/agent.c',
  'common/exec/environment.c',
  'common/exec/exec.c',
  'common/exec/shell.c',
)

# For an agent that sends stacks to the recorder.
channel_sources = files(
  '../python/layout/recipe.c',
  'common/channel/kept_mappings.c',
  'common/channel/mappings.c',
  'common/channel/stacks.c',
  'common/channel/writer.c',
  'common/exports.c',
  'common/own_memory.c',
  'common/process.c',
)

sampler_sources = channel_sources + files(
  'common/threads.c',
  'sampler/clocks/clocks.c',
  'sampler/clocks/descriptors.c',
  'sampler/lifetime.c',
  'sampler/pace/calls.c',
  'sampler/pace/dispatch.c',
  'sampler/pace/pace.c',
  'sampler/sample.c',
  'sampler/sampler.c',
  'sampler/thread_memory.c',
)

# After the sources that open the channel, so that its constructor runs after theirs.
memory_sources = files(
  'memory/blocks.c',
  'memory/malloc_hooks.c',
  'memory/mapping_hooks.c',
  'memory/python_hooks.c',
  'memory/redirect.c',
  'memory/sampling.c',
  'memory/start.c',
)
memory_alone_sources = channel_sources + files('memory/alone.c') + memory_sources

cpudist_sources = files(
  '../base/containers/map.c',
  '../base/fs/path.c',
  '../base/text.c',
  '../python/layout/recipe.c',
  'cpudist/hooks/evaluator_hook.c',
  'cpudist/hooks/monitoring_hook.c',
  'cpudist/hooks/opcode_tracing.c',
  'cpudist/hooks/stack_room.c',
  'cpudist/python/code_notes.c',
  'cpudist/python/file_names.c',
  'cpudist/python/python_api.c',
  'cpudist/start.c',
  'cpudist/table/call_table.c',
  'cpudist/table/table.c',
  'cpudist/table/table_mapping.c',
  'cpudist/timing/calibration.c',
  'cpudist/timing/functions.c',
  'cpudist/timing/greenlets.c',
  'cpudist/timing/timer.c',
  'cpudist/timing/timer_store.c',
)
core_sources += files('cpudist/table/call_table.c')

agents = {
  'sampler': sampler_sources + common_sources,
  'sampler_with_memory': sampler_sources + common_sources + memory_sources,
  'memory': memory_alone_sources + common_sources,
  'memory_attached': memory_alone_sources,
  'cpudist': cpudist_sources + common_sources,
  'cpudist_attached': cpudist_sources + common_sources,
}
foreach name, sources : agents
  is_attached = name.endswith('_attached')
  sees_memory = name.contains('memory')
  agent = shared_library(
    name + '-agent', sources, 'common/libc.c', arch_agent_sources,
    include_directories: includes,
    dependencies: [cc.find_library('dl', required: false), dependency('threads')],
    # The checks that some compilers add by default need names that musl lacks.
    c_args: ['-g0', '-ffunction-sections', '-fno-stack-protector', '-U_FORTIFY_SOURCE',
             '-DAGENT_IS_ATTACHED=@0@'.format(is_attached.to_int()),
             '-DAGENT_SEES_MEMORY=@0@'.format(sees_memory.to_int())] + arch_agent_flags,
    link_args: ['-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,--gc-sections']
      + (sees_memory and not is_attached ? ['-Wl,-z,initfirst'] : []),
    gnu_symbol_visibility: 'hidden',
    override_options: ['b_sanitize=none', 'b_coverage=false'],
  )
  core_sources += custom_target(input: agent, output: name + '_agent.c', command: embed)
endforeach
