"""Makes runs from calls, tracks the current one, and tells handlers."""
