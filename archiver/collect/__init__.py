"""From files and services to raw/."""
