"""Random bits, and samples from them."""
