"""Ctrl-C that is not lost."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interruptible() -> Iterator[None]:
    """Python drops a KeyboardInterrupt that falls in a finaliser or a callback from C, and compilers have many.

    One that was dropped is raised when the block ends.
    """
    handler, hook, pressed = signal.getsignal(signal.SIGINT), sys.unraisablehook, []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return

    def note(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            pressed.append(number)
            raise

    signal.signal(signal.SIGINT, note)
    sys.unraisablehook = lambda event: None if event.exc_type is KeyboardInterrupt else hook(event)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook
        if pressed:
            raise KeyboardInterrupt from None
