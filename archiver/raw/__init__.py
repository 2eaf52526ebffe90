"""raw/: the record. docs/storage.md specifies its format."""
