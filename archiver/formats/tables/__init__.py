"""Flat records, from a table or from JSON: which column is which field, and the post that a row gives."""
