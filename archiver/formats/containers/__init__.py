"""Containers: how records are packed into bytes. None of them knows what a record means."""
