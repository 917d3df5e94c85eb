"""Draw a figure, or write a large file, on a spare core while the chapter goes on."""

import os
import pickle
import warnings
from collections.abc import Callable
from tempfile import TemporaryFile


def in_a_fork[Made](make: Callable[[], Made]) -> Callable[[], Made]:
    """Start `make` in a fork of this process, and give the function that waits for its result.

    If it fails or warns there, it is run again here, where that can be seen.
    """
    file = TemporaryFile()  # noqa: SIM115  # `result` closes it
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()  # the kernel's other threads hold no lock that this work needs
    if not pid:
        try:
            with warnings.catch_warnings(record=True) as given:
                pickle.dump(make(), file)
            file.flush()
            os._exit(bool(given))
        finally:
            os._exit(1)

    def result() -> Made:
        with file:
            if os.waitpid(pid, 0)[1]:
                return make()
            file.seek(0)
            return pickle.load(file)

    return result
