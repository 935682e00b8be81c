"""The ops that give a graph its structure: sources, branches, loops, calls and transfers."""
