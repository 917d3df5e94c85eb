"""Make a PDF from the print staging, with Pandoc and Typst."""

import unicodedata
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import typst

from citybook.common.errors import BuildError
from citybook.publish.pandoc import ASSETS, FIXED_TIME, convert
from citybook.publish.progress import console


def write_pdf(staged: Path, sources: Sequence[str], metadata: Mapping[str, str], pdf: Path) -> None:
    """Typeset the staged files. Any character that no font has is named on the terminal."""
    template = f"--template={ASSETS / 'print.typ'}"
    text = convert(staged, sources, metadata, "--to=typst", template)
    own_fonts = Path(str(files("matplotlib"))) / "mpl-data" / "fonts" / "ttf"
    characters = set(text).union(*(svg.read_text("utf-8") for svg in staged.glob("figures/*.svg")))
    unusual = _lacking(characters, [own_fonts / "DejaVuSans.ttf"])
    try:
        content, warnings = typst.compile_with_warnings(  # type: ignore[misc]
            text.encode(),
            root=staged,
            font_paths=[own_fonts],
            # The same bytes on every machine, unless the text needs one of its other fonts.
            ignore_system_fonts=not unusual,
            timestamp=FIXED_TIME,
        )
    except typst.TypstError as error:
        raise BuildError(f"Typst failed:\n{error.diagnostic}") from None
    if warnings:
        raise BuildError(f"Typst failed:\n{warnings[0].diagnostic}")
    assert isinstance(content, bytes)
    pdf.write_bytes(content)
    if unusual and (absent := _lacking(unusual, _system_fonts())):
        names = ", ".join(f"{c} (U+{ord(c):04X})" for c in sorted(absent)[:20])
        console.print(f"No installed font has {names}, so the PDF shows a box there.")


def _lacking(characters: set[str], fonts: Sequence[Path]) -> set[str]:
    from fontTools.ttLib import TTFont, TTLibError

    lacking = {c for c in characters if not c.isascii() and unicodedata.category(c) != "Cf"}
    for font in fonts:
        if not lacking:
            break
        try:
            with TTFont(font, fontNumber=0, lazy=True) as opened:
                covered = opened.getBestCmap() or {}
        except TTLibError:
            continue
        lacking = {character for character in lacking if ord(character) not in covered}
    return lacking


def _system_fonts() -> list[Path]:
    from matplotlib.font_manager import findSystemFonts

    return [Path(font) for font in findSystemFonts()]
