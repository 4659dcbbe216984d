"""The rule language: its syntax, its checks, and the meaning of its arithmetic."""
