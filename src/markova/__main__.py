"""`python -m markova`."""

from markova.cli import main

main()
