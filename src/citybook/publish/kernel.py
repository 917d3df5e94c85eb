"""Start IPython kernels of this interpreter, whatever kernels the user has.

Imports take half of a report's time. So on Linux one process makes them, while the command is
still reading its parameters, and each kernel is a fork of it. Elsewhere forking is not safe, and
each kernel starts afresh.
"""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from citybook.common.markup import SPARE_CORE_VARIABLE
from citybook.common.resources import book_root

_CAN_FORK = sys.platform == "linux"
_COMMAND = [sys.executable, "-P", "-m", "citybook.publish.kernel"]
# One BLAS thread each keeps parallel chapters from competing, and sums in one order.
_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own keeps what a large file has freed
    "MPLBACKEND": "agg",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "JPY_PARENT_PID": "",
}
_ALWAYS_USED = ["ipykernel.kernelapp", "citybook.report", "citybook.report.style"]
_OFTEN_USED = [
    "altair",
    "citybook.inputs.tables",
    "citybook.report.maps",
    "numba",
    "scipy.interpolate",
    "scipy.stats",
]
_MANY_KERNELS = 4


class _Fork:
    """A kernel that is a child of the importing process, and ends with it."""

    def __init__(self, pid: int, parent: subprocess.Popen[str]) -> None:
        self._pid, self._parent = pid, parent

    def poll(self) -> int | None:
        return self._parent.poll() if Path(f"/proc/{self._pid}").exists() else 1

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)
        while self.poll() is None:  # once reaped, its time and memory count as the command's
            time.sleep(0.002)


type KernelProcess = _Fork | subprocess.Popen[str]


class Kernels:
    """A source of about `count` kernels. Closing it ends them all, and removes its `folder`."""

    def __init__(self, count: int = 1) -> None:
        self.folder = tempfile.mkdtemp(prefix="citybook-")
        self._started: list[subprocess.Popen[str]] = []
        self._lock, self._is_closed = threading.Lock(), False
        if _CAN_FORK:
            modules = _ALWAYS_USED + (_OFTEN_USED if count >= _MANY_KERNELS else [])
            is_alone = count == 1 and len(os.sched_getaffinity(0)) > 1
            self._importer = subprocess.Popen(
                [*_COMMAND, self.folder, *modules],
                cwd=book_root(),
                env=os.environ | _SETTINGS | ({SPARE_CORE_VARIABLE: "1"} if is_alone else {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )

    def start(self, connection_file: str, settings: dict[str, str]) -> KernelProcess:
        """A new kernel, with these environment variables."""
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if not _CAN_FORK:
                from jupyter_client.launcher import launch_kernel

                command, everything = [*_COMMAND, connection_file], os.environ | _SETTINGS
                kernel = launch_kernel(command, env=everything | settings, cwd=str(book_root()))
                self._started.append(kernel)
                return kernel
            assert self._importer.stdin and self._importer.stdout
            request = json.dumps([connection_file, settings])
            try:
                print(request, file=self._importer.stdin, flush=True)
                return _Fork(int(self._importer.stdout.readline()), self._importer)
            except OSError, ValueError:
                raise RuntimeError("The kernel did not start.") from None

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if _CAN_FORK:
            with suppress(ProcessLookupError):
                os.killpg(self._importer.pid, signal.SIGKILL)
        with self._lock:
            if _CAN_FORK:
                self._importer.communicate()
            for kernel in self._started:
                kernel.kill()
                kernel.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Kernels:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_on_request(folder: str, modules: list[str]) -> str:
    """Return only in a fork, with its connection file. The command's end is the end of them all."""
    for module in modules:
        import_module(module)
    gc.freeze()  # or each fork's first collection would copy every page
    signal.signal(signal.SIGCHLD, _reap)
    with suppress(BrokenPipeError):
        for request in sys.stdin:
            # The only other thread is that of Arrow's allocator, which allows for forks.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if not pid:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for stream in (0, 1):
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
                connection_file, settings = json.loads(request)
                os.environ.update(settings)
                tempfile.tempdir = None
                return connection_file
            print(pid, flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
    raise AssertionError


if __name__ == "__main__":
    gc.set_threshold(200_000)  # imports and figures make many objects, and little garbage
    sys.modules["debugpy"] = None  # type: ignore[assignment]  # slow to import, and of no use here
    path, *imports = sys.argv[1:]
    options = ["-f", _fork_on_request(path, imports) if imports else path]

    from ipykernel.kernelapp import launch_new_instance

    launch_new_instance([*options, "--HistoryManager.enabled=False", "--log-level=ERROR"])
