"""How an address is known in a post's text, in any case and with or without its scheme."""

# For verbose patterns that ignore case.
ADDRESS = r"""
      \b[a-z][a-z0-9+]*://\S* | \bwww\.\S+ | \bdid:[a-z]+:[\w.:%-]+\S*
    | (?<![\w@.+-])[\w.+-]+@[\w-]+\.[\w.-]+
    | (?<![\w.-])(?:[\w-]+\.)+[a-z]{2,}/\S+
"""
# A site's name alone, which on Bluesky can be someone's handle.
DOMAIN = r"(?<![\w.-])(?:[a-z0-9-]+\.)+[a-z]{2,}\b"
