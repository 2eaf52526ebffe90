"""From raw/ to MongoDB."""
