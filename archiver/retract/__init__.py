"""Taking posts out of the archive for good."""
