"""The messages between clients and the daemon, as SPEC.md defines them. Nothing here does I/O."""
