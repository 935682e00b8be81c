"""Strings: cutting and joining, regular expressions, Unicode, hashes, serialized records and printing."""
