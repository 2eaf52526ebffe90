"""Checking raw/, and the database against it."""
