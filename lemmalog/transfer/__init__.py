"""Files into spaces and out of them. A reader turns a file into the parts of an import, and does no other I/O."""
