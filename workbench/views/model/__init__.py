"""What there is to draw: a graph as nested groups, and the boxes and edges that show when some groups are open."""
