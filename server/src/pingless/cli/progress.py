"""Shows that work of unknown length is going on."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def counting_rows(activity: str) -> Iterator[Callable[[int], None]]:
    """Like `working`, for work that can say how many rows it has done."""
    with working(activity) as reached:
        yield lambda rows: reached(f"{rows:,} rows")


@contextmanager
def working(activity: str) -> Iterator[Callable[[str], None]]:
    """Counts the seconds on standard error, if that is a terminal. Yields a function to say how far the work is."""
    done = threading.Event()
    doing = activity

    def reached(stage: str) -> None:
        nonlocal doing
        doing = f"{activity}: {stage}"

    def count() -> None:
        seconds = 0
        while sys.stderr.isatty() and not done.wait(1):
            seconds += 1
            print(f"\r{doing}... {seconds} s\x1b[K", end="", file=sys.stderr, flush=True)
        if seconds:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    counter = threading.Thread(target=count, daemon=True)
    counter.start()
    try:
        yield reached
    finally:
        done.set()
        counter.join()
