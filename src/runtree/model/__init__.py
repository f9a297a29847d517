"""What is recorded: runs, messages, usage, snapshots and masking. Nothing here knows of handlers."""
