"""Shows that work of unknown length is going on."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Counts the seconds on standard error, if that is a terminal."""
    done = threading.Event()

    def count() -> None:
        seconds = 0
        while sys.stderr.isatty() and not done.wait(1):
            seconds += 1
            print(f"\r{activity}... {seconds} s", end="", file=sys.stderr, flush=True)
        if seconds:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    counter = threading.Thread(target=count, daemon=True)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()
