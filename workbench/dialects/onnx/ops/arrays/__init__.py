"""The ops that make, reshape, cut and join arrays."""
