"""What is worked out from a post's text when a query first needs it: scores, and words."""
