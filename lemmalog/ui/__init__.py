"""The inspector: a read-only page on a space, and the local server behind it."""
