"""Keeps runs and answers queries, behind one interface for every engine."""
