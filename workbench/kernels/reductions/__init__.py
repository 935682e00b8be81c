"""Work along axes: sums, extremes, sorting and normalization."""
