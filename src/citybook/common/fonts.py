"""Which installed fonts can show the characters that the book's own fonts lack."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from fontTools import unicodedata as scripts
from fontTools.ttLib import TTFont, TTLibError

# Found without importing Matplotlib, which the publisher has no other use for.
OWN_FONTS = Path(str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")))


def fallback_fonts(characters: Iterable[str]) -> tuple[dict[str, Path], set[str]]:
    """Fonts, by family, for what DejaVu Sans lacks, and the characters that no font has.

    A font that is named for a script comes first: others may have its letters, yet not join them.
    """
    visible = (c for c in set(characters) if not c.isascii() and unicodedata.category(c) != "Cf")
    lacking = {character for character in visible if ord(character) not in own_characters()}
    names = {scripts.script_name(scripts.script(c)).replace(" ", "") for c in lacking}
    names |= {"CJK"} if names & {"Han", "Hangul", "Hiragana", "Katakana"} else set()

    def rank(font: Path) -> list[bool]:
        is_for_script = any(name in font.stem for name in names - {"Han"})
        return [not is_for_script, *(word not in font.stem for word in ("Sans", "Regular"))]

    fonts: dict[str, Path] = {}
    for font in sorted(_installed() if lacking else [], key=rank):
        family, covered = _read(font)
        if shown := {character for character in lacking if ord(character) in covered}:
            fonts[family] = font
            if not (lacking := lacking - shown):
                break
    return fonts, lacking


def own_characters() -> frozenset[int]:
    """The code points of DejaVu Sans."""
    return _read(OWN_FONTS / "DejaVuSans.ttf")[1]


@cache
def _installed() -> list[Path]:
    from matplotlib.font_manager import findSystemFonts

    return sorted(map(Path, findSystemFonts()))


@cache
def _read(font: Path) -> tuple[str, frozenset[int]]:
    try:
        with TTFont(font, fontNumber=0, lazy=True) as opened:
            return opened["name"].getBestFamilyName(), frozenset(opened.getBestCmap() or ())
    except TTLibError, KeyError, OSError:
        return "", frozenset()
