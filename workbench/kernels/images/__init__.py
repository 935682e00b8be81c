"""Decoding and resampling images, and the boxes in them."""
