"""Makes graphs, and nothing more: by hand, by cutting one, or from a function."""
