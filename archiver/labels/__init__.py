"""Giving labels to posts and accounts, and taking them away."""
