"""The programs that publish, with warnings fatal: Pandoc, which comes as a wheel, and Quarto."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from citybook.common.errors import BuildError, InputError, nearest
from citybook.common.markup import escape

ASSETS = Path(__file__).parent / "assets"
QUARTO_FORMATS = ("docx", "epub")
FORMATS = ("html", "pdf", *QUARTO_FORMATS)
MARKDOWN = "markdown-smart"
FIXED_TIME = 946_684_800
"""Stands for the time of the build in every file, so that two builds give the same bytes."""


def checked_formats(names: Iterable[str]) -> list[str]:
    """The formats, each once, after making sure that they can be made here."""
    formats = list(dict.fromkeys(name.strip().lower() for name in names))
    for name in formats:
        if name not in FORMATS:
            raise InputError(f'There is no format "{name}". {nearest(name, FORMATS)}')
        if name in QUARTO_FORMATS:
            _quarto()
    return formats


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


def _quarto() -> str:
    """The path of Quarto."""
    if program := shutil.which("quarto"):
        return program
    raise InputError(
        "Word and EPUB need Quarto, which is not on the PATH. Install it from "
        "https://quarto.org/docs/get-started/, or activate the environment of environment.yml."
    )


def write_quarto_project(staged: Path, sources: Sequence[str], metadata: Mapping[str, str]) -> None:
    """Add the `_quarto.yml` that makes the staged files a project. Its first format is PDF."""
    titles = {
        key: escape(metadata[key]) for key in ("title", "subtitle", "author") if key in metadata
    }
    project: dict[str, Any] = {"from": MARKDOWN, "lang": "en", "format": {"typst": {"toc": True}}}
    if len(sources) == 1:
        project |= titles | {"project": {"type": "default", "output-dir": "_book"}}
    else:
        book = titles | {"chapters": list(sources), "output-file": "citybook"}
        project |= {"project": {"type": "book"}, "book": book, "number-depth": 2}
    (staged / "_quarto.yml").write_text(yaml.safe_dump(project), encoding="utf-8")


def render_with_quarto(staged: Path, format_name: str, target: Path) -> None:
    """Render a copy of the staged project. An unresolved reference fails the build."""
    project = Path(shutil.copytree(staged, staged.with_name(f"quarto-{format_name}")))
    if format_name == "docx":
        _use_bitmaps(project)
    done = run_program("Quarto", [_quarto(), "render", "--to", format_name], project)
    if warnings := [line for line in done.stderr.splitlines() if "WARN" in line]:
        raise BuildError("Quarto failed:\n" + "\n".join(warnings))
    shutil.move(next(project.glob(f"_book/*.{format_name}")), target)


def _use_bitmaps(project: Path) -> None:
    """Many readers of Word files cannot draw SVG."""
    import vl_convert

    for svg in project.glob("figures/*.svg"):
        picture = vl_convert.svg_to_png(svg.read_text(encoding="utf-8"), ppi=150)
        svg.with_suffix(".png").write_bytes(picture)
    for source in project.glob("*.qmd"):
        text = re.sub(
            r"(\]\(figures/[\w-]+)\.svg\)", r"\1.png)", source.read_text(encoding="utf-8")
        )
        source.write_text(text, encoding="utf-8")
