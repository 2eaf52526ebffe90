"""Collectors: live services to raw/. Each is a class that checks its arguments, and a `collect(run)` method."""
