"""Runs as each Python starts under `cardless run`, which puts this folder first on PYTHONPATH."""

import os
import sys

if sys.version_info >= (3, 10):  # noqa: UP036
    import cardless_frameworks  # noqa: F401

# This module hides any other of its name, which must still run.
sys.path.remove(os.path.dirname(__file__))
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
