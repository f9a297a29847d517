"""The default engine: one file, which many processes can write at once."""
