"""One package for each family of file formats, with its ops."""
