"""What lives behind a handle or lasts between runs: variables, optimizer steps, tables, lists and random streams."""
