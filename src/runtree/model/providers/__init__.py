"""Converters from each library's objects to runtree's shapes. None imports its library."""
