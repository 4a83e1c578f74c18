"""What the clients share."""

import sys
import traceback
from collections.abc import Callable


def run(*checks: Callable[[], None]) -> None:
    """Runs every check, even after one has failed, and exits with 0 if none did."""
    failed = False
    for check in checks:
        try:
            check()
            print(check.__name__, "is right", flush=True)
        except Exception:
            failed = True
            traceback.print_exc()
    sys.exit(failed)
