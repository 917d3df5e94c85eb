import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from citybook.common.resources import shipped_book


def hear_signals():
    """A test run in the background would pass on its deafness to these."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class SmallBook:
    """A copy of the small book in book/, and the command line run inside it."""

    def __init__(self, folder):
        self.folder = Path(shutil.copytree(Path(__file__).parent / "book", folder))
        shutil.copy(shipped_book() / "_config.yml", folder)

    def __truediv__(self, name):
        return self.folder / name

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "citybook", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            preexec_fn=hear_signals if os.name == "posix" else None,
        )

    def cli(self, *arguments, status=0, **environment):
        process = self.start(*arguments, **environment)
        output = process.communicate(timeout=300)[0]
        assert process.returncode == status, output
        return output

    def edit(self, name, old, new):
        text = (self / name).read_text(encoding="utf-8")
        assert old in text
        (self / name).write_text(text.replace(old, new), encoding="utf-8")

    def files(self, name):
        paths = (path for path in (self / name).rglob("*") if path.is_file())
        return {path.relative_to(self / name).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(scope="session")
def new_book():
    return SmallBook


@pytest.fixture
def book(tmp_path):
    return SmallBook(tmp_path / "book")
