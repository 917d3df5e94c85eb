"""Make a PDF from the print staging, with Pandoc and Typst."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import typst

from citybook.common.errors import BuildError
from citybook.common.fonts import OWN_FONTS, fallback_fonts
from citybook.publish.programs import ASSETS, FIXED_TIME, convert
from citybook.publish.progress import console


def write_pdf(staged: Path, sources: Sequence[str], metadata: Mapping[str, str], pdf: Path) -> None:
    """Typeset the staged files. Any character that no font has is named on the terminal."""
    template = f"--template={ASSETS / 'print.typ'}"
    text = convert(staged, sources, metadata, "--to=typst", template)
    characters = set(text).union(*(svg.read_text("utf-8") for svg in staged.glob("figures/*.svg")))
    families, absent = fallback_fonts(characters)
    fonts = "".join(f"{json.dumps(family)}, " for family in families)
    try:
        content, warnings = typst.compile_with_warnings(  # type: ignore[misc]
            f"#let other-fonts = ({fonts})\n{text}".encode(),
            root=staged,
            font_paths=[OWN_FONTS],
            # The same bytes on every machine, unless the text needs one of its other fonts.
            ignore_system_fonts=not families,
            timestamp=FIXED_TIME,
        )
    except typst.TypstError as error:
        raise BuildError(f"Typst failed:\n{error.diagnostic}") from None
    if warnings:
        raise BuildError(f"Typst failed:\n{warnings[0].diagnostic}")
    assert isinstance(content, bytes)
    pdf.write_bytes(content)
    if absent:
        names = ", ".join(f"{c} (U+{ord(c):04X})" for c in sorted(absent)[:20])
        console.print(f"No installed font has {names}, so the PDF shows a box there.")
