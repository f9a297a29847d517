"""Brings other libraries' calls into the tree. Each part loads only once its library has."""
