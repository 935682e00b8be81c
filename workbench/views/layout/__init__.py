"""Gives a picture its coordinates, with Graphviz in a child process."""
