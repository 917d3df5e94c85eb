"""Time a job in a process of its own, so that its memory is its own too."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, CalledProcessError
from typing import Any

_LONG_SECONDS = 30  # beside this much, compilation and noise hardly count
_THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")]
_USERS_ENVIRONMENT = dict(os.environ)

Job = Callable[..., Callable[[], Any]]
"""A module-level function that builds the input, untimed, and returns the call to be timed."""


@dataclass(frozen=True)
class Measurement:
    """The best time, the whole process's peak memory, and what the call returned."""

    seconds: float
    megabytes: float
    result: Any


@dataclass(frozen=True)
class Comparison:
    """One row of the table. `speedup` defaults to the ratio of the two times."""

    job: str
    ours: Measurement
    peer_name: str | None = None
    peer: Measurement | None = None
    agreement: str = ""
    agrees: bool = True
    speedup: float | None = None
    target_speedup: float | None = None
    target_megabytes: float | None = None
    target_seconds: float | None = None


def measure(job: Job, *arguments: Any, repeats: int = 3) -> Measurement:
    """The best of `repeats` calls after a first that warms up, on one core and one thread.

    A first call that is long is the only one. Every job, ours or a peer's, is treated alike.
    """
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_here, job, arguments, repeats).result()


def measure_command(command: list[Any]) -> Measurement:
    """One run as a user starts it, on every core. The memory is that of all its processes."""
    import psutil

    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=_USERS_ENVIRONMENT, stdout=DEVNULL, stderr=DEVNULL)
    while process.returncode is None:
        with suppress(psutil.Error):  # a process may end while it is being looked at
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.5)  # looking more often would slow it
    if process.returncode:
        raise CalledProcessError(process.returncode, command)
    return Measurement(time.perf_counter() - start, peak / 2**20, None)


def _measure_here(job: Job, arguments: tuple[Any, ...], repeats: int) -> Measurement:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    call, times, result = job(*arguments), [], None
    for _ in range(1 + repeats):
        del result
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if times[-1] > _LONG_SECONDS:
            break
    # Unlike getrusage, this Linux counter does not inherit the parent's peak.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return Measurement(min(times), int(peak) / 1024, result)
