"""The three interfaces to a space: embedded, blocking and asyncio."""
