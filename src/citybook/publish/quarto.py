"""Word and EPUB, which Quarto makes from the print staging."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from citybook.common.errors import BuildError, InputError
from citybook.common.markup import escape
from citybook.publish.pandoc import MARKDOWN, run_program

QUARTO_FORMATS = ("docx", "epub")


def require_quarto() -> str:
    """The path of Quarto."""
    if program := shutil.which("quarto"):
        return program
    raise InputError(
        "Word and EPUB need Quarto, which is not on the PATH. Install it from "
        "https://quarto.org/docs/get-started/, or activate the environment of environment.yml."
    )


def write_project(staged: Path, sources: Sequence[str], metadata: Mapping[str, str]) -> None:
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


def render(staged: Path, format_name: str, target: Path) -> None:
    """Render a copy of the staged project. An unresolved reference fails the build."""
    project = Path(shutil.copytree(staged, staged.with_name(f"quarto-{format_name}")))
    if format_name == "docx":
        _use_bitmaps(project)
    done = run_program("Quarto", [require_quarto(), "render", "--to", format_name], project)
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
