"""The `cardless` command's Python side: a pytest plugin, and `python -m cardless`."""

from cardless._command import command

__all__ = ["command"]
