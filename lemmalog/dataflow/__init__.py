"""The operator graph and its incremental maintenance. It knows nothing of sockets, disks or agents."""
