# The package is pure Python, so one wheel serves every version.
import('python').find_installation().install_sources(
  'corecut/__init__.py',
  'corecut/_block.py',
  'corecut/_magic.py',
  'corecut/_program.py',
  'corecut/_recorder.py',
  'corecut/py.typed',
  'corecut/pytest_plugin.py',
  subdir: 'corecut',
  pure: true,
)
