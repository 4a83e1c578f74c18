"""`python -m cardless`, for when pip's folder of commands is not on PATH."""

import os
import sys

from cardless import command

if __name__ == "__main__":
    try:
        os.execv(command(), ["cardless", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"cardless: {error}")
