"""``python -m streamscore``."""

from .cli import main

main()
