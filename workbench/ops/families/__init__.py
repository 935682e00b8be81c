"""One module for each family of ops. The registry imports every module here."""
