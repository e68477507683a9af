"""The `tfgp` command. It imports little, so that help and mistakes are answered at once."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tfgp.commands.arguments import build_parser, with_flags

MISTAKE, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    options = vars(build_parser().parse_args(arguments))
    os.environ["MPLBACKEND"] = "agg"
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            from tfgp.commands import run

            getattr(run, options["command"])(options)
    except (ValueError, OSError) as error:
        print(f"tfgp {options['command']}: error: {with_flags(str(error))}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return INTERRUPTED
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
