"""Makes graphs out of graphs, and checks them: extraction, function bodies, inlining. Nothing here computes a value."""
