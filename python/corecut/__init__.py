"""corecut from Python. The program that is installed with this package does the work."""

from corecut._program import Error, program

__all__ = ["Error", "program"]
