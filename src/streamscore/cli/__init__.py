"""The ``streamscore`` command."""

import os
import sys

from ..extras import needs


def main() -> None:
    """Run the command. Exit with 0, with 1 if a requirement failed, or with 2 for a mistake."""
    status: object = 2
    try:
        with needs("cli"):
            from .commands import streamscore

            streamscore(prog_name="streamscore")
    except SystemExit as stop:
        status = stop.code
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"Error: {error}", file=sys.stderr)
    # Arrow's read-ahead threads may still be waiting on a pipe, and would hold up a normal exit.
    sys.stderr.flush()
    os._exit(status if isinstance(status, int) else 0)
