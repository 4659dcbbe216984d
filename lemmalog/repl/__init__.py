"""`lemmalog repl`: one command to a line, typed on a terminal or read from a script."""
