"""Time commands and calls, and watch what their processes use meanwhile."""

import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import psutil

WARM_UP_SHARE = 0.25
MIN_CALLS = 4  # for each caller, however slow they are
Command = Sequence[str]


@dataclass
class Timing:
    per_second: float = 0
    seconds: list[float] = field(default_factory=list)  # of each photo, where that is known
    peak_mb: float = 0
    cpu_ms: dict[str, float] = field(default_factory=dict)  # for a photo, by process

    def cells(self) -> list[str]:
        waits = np.quantile(self.seconds, [0.5, 0.95]) * 1000 if self.seconds else ()
        cpu = ", ".join(f"{name} {ms:.0f}" for name, ms in self.cpu_ms.items() if ms >= 0.5)
        quantiles = [f"{ms:.0f}" for ms in waits] or ["", ""]
        return [f"{self.per_second:.1f}", *quantiles, f"{self.peak_mb:.0f}", cpu]


def lines_of(command: Command) -> list[tuple[float, bytes]]:
    """Each line of JSON, and when it came."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout or () if line[:1] == b"{"]
    if process.returncode:
        raise SystemExit(f"{command[:6]} failed")
    return lines


def time_commands(commands: Sequence[Command]) -> Timing:
    """Side by side, once warm: start-up, which takes the peer several times longer, is left out."""
    with _watching(_new_children()) as timing, ThreadPoolExecutor(len(commands)) as pool:
        runs = [[at for at, _ in lines] for lines in pool.map(lines_of, commands)]
    warm = [times[int(len(times) * WARM_UP_SHARE) :] for times in runs]
    timing.per_second = sum((len(times) - 1) / (times[-1] - times[0]) for times in warm)
    return timing


def time_in_turn(commands: Iterable[Command]) -> Timing:
    """Each from start to exit."""
    with _watching(_new_children()) as timing:
        for command in commands:
            started = time.perf_counter()
            lines_of(command)
            timing.seconds.append(time.perf_counter() - started)
    timing.per_second = 1 / float(np.mean(timing.seconds))
    return timing


def time_calls(
    call: Callable[[int, int], object], callers: int, seconds: float, pids: Mapping[str, int]
) -> Timing:
    """`call` takes the number of its caller and of the photo, and `pids` are the servers."""
    families = {name: _family(psutil.Process(pid)) for name, pid in pids.items()}
    members, numbers = [each for family in families.values() for each in family], count()
    for member in members:
        with suppress(OSError):
            Path(f"/proc/{member.pid}/clear_refs").write_text("5")  # forgets its earlier peak

    def keep_calling(caller: int) -> list[float]:
        times = [time.perf_counter()]
        while len(times) <= MIN_CALLS or times[-1] - times[0] < seconds:
            call(caller, next(numbers))
            times.append(time.perf_counter())
        return times

    before = _cpu_seconds(families)
    with _watching(lambda: members) as timing, ThreadPoolExecutor(callers) as pool:
        runs = list(pool.map(keep_calling, range(callers)))
    timing.seconds = np.concatenate([np.diff(times) for times in runs]).tolist()
    timing.per_second = len(timing.seconds) / np.ptp(np.concatenate(runs))
    used = _cpu_seconds(families) - before
    timing.cpu_ms = {name: 1000 * each / len(timing.seconds) for name, each in used.items()}
    return timing


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _new_children() -> Callable[[], set[psutil.Process]]:
    earlier = set(_family(psutil.Process()))
    return lambda: set(_family(psutil.Process())) - earlier


def _cpu_seconds(families: Mapping[str, list[psutil.Process]]) -> Counter[str]:
    used = Counter[str]()
    for name, family in families.items():
        for member in family:
            with suppress(psutil.NoSuchProcess):
                used.update({name: sum(member.cpu_times()[:2])})
    return used


@contextmanager
def _watching(processes: Callable[[], Iterable[psutil.Process]]) -> Iterator[Timing]:
    """The sum of their peak resident sizes, so pages that they share count more than once."""
    timing, done = Timing(), threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            total_kb = 0
            for process in processes():
                with suppress(OSError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    total_kb += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
            timing.peak_mb = max(timing.peak_mb, total_kb * 1024 / 1e6)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            yield timing
        finally:
            done.set()
