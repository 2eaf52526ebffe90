"""Bytes to records (containers) and records to sightings (dialects). Nothing here opens a file or a socket."""
