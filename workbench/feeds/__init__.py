"""Reads, prepares and makes up the values that a model is fed."""
