"""Spaces on disk. docs/storage.md defines the format."""
