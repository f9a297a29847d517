"""The `runtree` command."""
