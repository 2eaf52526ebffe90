"""The collectors for X's API v2."""
