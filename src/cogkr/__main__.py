"""`python -m cogkr` runs the command."""

from cogkr.cli import main

main()
