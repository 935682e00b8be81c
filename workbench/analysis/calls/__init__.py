"""A graph seen through its calls, branches and loops: which nodes run, in which case, and how often."""
