"""Progress display. Experiments receive a `ProgressTracker`, so they never print."""

import sys
from collections.abc import Iterable
from typing import Protocol


class ProgressTracker(Protocol):
    """A function that yields `items` and may display their progress."""

    def __call__[T](
        self, items: Iterable[T], label: str, total: int | None = None
    ) -> Iterable[T]: ...


def track_silently[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Return `items` without displaying progress."""
    return items


def track_with_bar[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Iterate over `items` with a progress bar on a terminal, or one line in a log."""
    from tqdm import tqdm

    if not sys.stderr.isatty():
        print(f"{label}...", file=sys.stderr)
    return tqdm(items, desc=label, total=total, leave=False, disable=None)
