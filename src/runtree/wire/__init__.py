"""Wire formats. Each has one module, for both directions."""
