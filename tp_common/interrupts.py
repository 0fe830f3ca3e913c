"""SIGINT (Ctrl-C) handling: defer it in critical sections, and never lose it elsewhere."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_REDELIVERY_DELAY_SECONDS = 0.05  # enough to leave the finalizer that discarded the interrupt


@contextmanager
def _record_sigint(defer: bool) -> Iterator[list[tuple[Any, ...]]]:
    """Yield a list that receives each SIGINT's arguments. With `defer`, its handler runs last."""
    received: list[tuple[Any, ...]] = []
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield received  # no KeyboardInterrupt can be raised here
        return

    def record(*arguments: Any) -> None:
        received.append(arguments)
        if not defer:
            handler(*arguments)

    signal.signal(signal.SIGINT, record)
    try:
        yield received
    finally:
        signal.signal(signal.SIGINT, handler)
        if defer and received:
            handler(*received[0])


def defer_sigint() -> Any:
    """Return a context manager or decorator that delays SIGINT until its block ends."""
    return _record_sigint(defer=True)


def run_interruptibly(command: Callable[[], object]) -> None:
    """Run `command` so that SIGINT always ends it with `KeyboardInterrupt`.

    A library that is being imported may convert the interrupt into another exception, and Python
    discards one that is raised inside ``__del__``.
    """
    sys.unraisablehook = _redeliver_sigint
    with _record_sigint(defer=False) as received:
        try:
            command()
        except Exception:
            if received:
                raise KeyboardInterrupt from None
            raise


def _redeliver_sigint(unraisable: Any) -> None:
    """Raise SIGINT again if a finalizer discarded a `KeyboardInterrupt`."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
        return
    timer = threading.Timer(_REDELIVERY_DELAY_SECONDS, signal.raise_signal, [signal.SIGINT])
    timer.daemon = True
    timer.start()
