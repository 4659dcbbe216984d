"""`python -m lemmalog`."""

from lemmalog.cli import main

main(prog_name="lemmalog")
