# The package is pure Python, so one wheel serves every version.
import('python').find_installation().install_sources(
  'corecut/__init__.py',
  'corecut/_program.py',
  'corecut/py.typed',
  subdir: 'corecut',
  pure: true,
)
