import pytest

from citybook.common.errors import BuildError
from citybook.publish.library import library_reference

SOURCE = '''
from dataclasses import dataclass

@dataclass
class Shape:
    sides: int
    """How many *sides* it has."""
    _secret: int

@dataclass
class Square(Shape):
    area: float

    def halved(self, times: int = 1) -> "Square | None":
        """A smaller one."""

def square(side: float, *, unit: str = "m") -> Square:
    """Make one.

    >>> square(2).area
    4
    """
'''


def test_the_reference_gives_imports_types_results_examples_and_inherited_fields(
    tmp_path, monkeypatch
):
    (tmp_path / "plane").mkdir()
    (tmp_path / "plane/shapes.py").write_text(SOURCE)
    (tmp_path / "plane/__init__.py").write_text(
        "from plane.shapes import square\n__all__ = ['square']"
    )
    monkeypatch.syspath_prepend(tmp_path)
    text = library_reference(["plane"])
    for expected in (
        "from plane import square\n\nsquare(side: float, *, unit: str = 'm') -> Square\n",
        "```pycon\n>>> square(2).area\n4\n```\n\nReturns [`Square`](#sec-plane-class-Square).",
        '<a id="sec-plane-class-Square"></a>\n### Square',
        "- **`sides`** `int` How many \\*sides\\* it has.\n- **`area`** `float`",
        "Square.halved(times: int = 1) -> Square | None",
    ):
        assert expected in text
    assert "secret" not in text
    with pytest.raises(BuildError, match="no module"):
        library_reference(["plane.solids"])
