"""Tables as CSV and TSV files and as lines for a terminal, for `run`, `import`, `export` and the REPL."""
