"""One folder for each format, with all that is particular to it. `workbench.graph.dialects` finds their parts."""
