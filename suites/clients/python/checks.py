"""What the clients share."""

import sys
import traceback
from collections.abc import Callable


def run(*checks: Callable[[], None]) -> None:
    """Runs every check, or those named on the command line, even after one has failed. Exits with 0 if none did."""
    failed = False
    by_name = {check.__name__: check for check in checks}
    for check in [by_name[name] for name in sys.argv[1:]] or checks:
        try:
            check()
            print(check.__name__, "is right", flush=True)
        except Exception:
            failed = True
            traceback.print_exc()
    sys.exit(failed)
