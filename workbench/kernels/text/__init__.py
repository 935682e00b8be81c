"""Work on strings, keys and sequences of labels."""
