"""Optimizes, places and runs: the function runtime, sessions, traces, and the comparison of two graphs."""
