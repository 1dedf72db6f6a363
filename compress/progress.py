"""Progress messages and the clock. Messages go to the `compress` logger, which the command line shows."""

import logging
import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("compress")
REPORT_EVERY_SECONDS = 20


class Clock:
    """Wall-clock time against a budget, which may be endless."""

    def __init__(self, budget: float = math.inf) -> None:
        self.budget = budget
        self._start = time.monotonic()
        self._last_said = time.monotonic()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.budget - self.spent

    def resume_from(self, spent: float) -> None:
        """Go on from where an interrupted job last saved. Starting up again is not held against it."""
        self._start = time.monotonic() - spent

    @contextmanager
    def stopped(self) -> Iterator[None]:
        spent = self.spent
        yield
        self.resume_from(spent)

    def say(self, message: str) -> None:
        stamp = f"{_minutes(self.left)} left" if math.isfinite(self.budget) else _minutes(self.spent)
        log.info(f"[{stamp}] {message}")
        self._last_said = time.monotonic()

    def say_now_and_then(self, message: str) -> None:
        if time.monotonic() - self._last_said >= REPORT_EVERY_SECONDS:
            self.say(message)


def _minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(max(round(seconds), 0), 60))


@contextmanager
def libraries_silenced() -> Iterator[None]:
    """They report on optional packages and on their own deprecations, which no user of ours can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
