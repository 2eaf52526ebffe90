"""The live dashboard. It needs the `web` extra."""
