"""`python -m dermacube`."""

from dermacube.cli.main import main

main()
