"""Call the Pandoc that the `pypandoc-binary` wheel carries, with warnings fatal."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from citybook.common.errors import BuildError

ASSETS = Path(__file__).parent / "assets"
MARKDOWN = "markdown-smart"
FIXED_TIME = 946_684_800
"""Stands for the time of the build in every file, so that two builds give the same bytes."""


def pandoc(*arguments: object, folder: Path | None = None, text: str | None = None) -> str:
    """Pandoc's output for these arguments, with `text` as its input."""
    program = files("pypandoc") / "files" / "pandoc"
    command = [str(program), "--fail-if-warnings", *map(str, arguments)]
    return run_program("Pandoc", command, folder, text).stdout


def run_program(
    name: str, command: list[str], folder: Path | None, text: str | None = None
) -> subprocess.CompletedProcess[str]:
    """Run one of the publishing programs. If it fails, so does the build."""
    settings = {"SOURCE_DATE_EPOCH": str(FIXED_TIME), "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    done = subprocess.run(
        command,
        cwd=folder,
        input=text or "",
        capture_output=True,
        encoding="utf-8",
        env=os.environ | settings,
    )
    if done.returncode:
        raise BuildError(f"{name} failed:\n{(done.stderr or done.stdout).strip()[:3000]}")
    return done


def convert(
    staged: Path, sources: Sequence[str], metadata: Mapping[str, str], *options: str
) -> str:
    """Convert the print staging, numbering its figures, tables and equations as Quarto would."""
    values = [f"--metadata={key}:{value}" for key, value in metadata.items()]
    reading = [f"--from={MARKDOWN}", f"--lua-filter={ASSETS / 'print.lua'}"]
    return pandoc(*sources, *reading, *values, "--wrap=none", *options, folder=staged)
