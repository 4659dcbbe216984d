"""The daemon: a gateway that routes requests to the worker that holds their space."""
