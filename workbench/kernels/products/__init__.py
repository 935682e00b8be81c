"""Products of matrices, and the layers that are made of them."""
