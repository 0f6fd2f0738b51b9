"""Machines under QEMU, for tests that this one cannot or may not run."""
