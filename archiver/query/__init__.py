"""Asking MongoDB: saved queries, the filter in front of them, and their results."""
