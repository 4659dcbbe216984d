"""The processes that hold the daemon's spaces."""
