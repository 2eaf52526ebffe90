"""From files to raw/."""
