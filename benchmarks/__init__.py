"""runtree and its peers, side by side. Run with scripts/bench."""
