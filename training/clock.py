"""Share a run's minutes among its stages, and remember what was spent before an interruption."""

import time
from pathlib import Path

LEAST_LEARNING_SHARE = 0.25  # of the time asked for, however long the rest takes


class Clock:
    def __init__(self, seconds: float, reserve_s: float, started: float, record: Path) -> None:
        """`started` is by `time.monotonic`, and `reserve_s` is for what follows the learning."""
        self._seconds, self._reserve_s, self._record = seconds, reserve_s, record
        self.earlier_s = float(record.read_text()) if record.exists() else 0.0
        self._started, self._unspent_share = started - self.earlier_s, 1.0

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._started

    def keep_back(self, seconds: float) -> None:
        """More for what follows the learning."""
        self._reserve_s += seconds

    def allot(self, share: float, done: float) -> float:
        """The seconds for the rest of the next stage, which has `share` of all the learning."""
        wanted = share * (1 - done)
        of_what_is_left = wanted / max(self._unspent_share - share * done, wanted, 1e-9)
        self._unspent_share -= share
        left_s = self._seconds - self._reserve_s - self.spent_s
        return max(left_s * of_what_is_left, LEAST_LEARNING_SHARE * self._seconds * wanted)

    def save(self) -> None:
        partial = self._record.with_suffix(".partial")
        partial.write_text(str(self.spent_s))
        partial.replace(self._record)
