"""Numbers as people write them, as SQL over a column of text. A file has one decimal mark."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

NULLS = ("", "null", "\\n", "n/a", "#n/a", "<na>", "nan", "nat")
"""What software writes for no value. `NA` is not among them: it is also Namibia."""
NO_VALUE = (*NULLS, "na", "none", "-", "–", "—", ".", "..")
CENSUS_MARKS = ("(x)", "n", "**", "***", "*****")
CENSUS_CODES = tuple(-111_111_111 * digit for digit in (2, 3, 5, 6, 8, 9))

_GAPS = "[ '’\u00a0\u202f\u2009]"
_SIGNS = "%$€£¥₹"
_PATTERNS = {
    "point": r"[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?",
    "comma": r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?",
}
_TYPOGRAPHIC, _PLAIN = "−–－．０１２３４５６７８９", "---.0123456789"
_TO_PLAIN = str.maketrans(_TYPOGRAPHIC, _PLAIN, _SIGNS)


def quote(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("\0", "").replace("'", "''") + "'"


def readings(text: str) -> set[str]:
    """The decimal marks under which this text is a number."""
    bare = re.sub(_GAPS, "", text).translate(_TO_PLAIN)
    marks = {mark for mark, pattern in _PATTERNS.items() if re.fullmatch(pattern, bare)}
    return marks if re.search(r"\d", bare) else set()


def is_ambiguous(text: str) -> bool:
    """Whether the text means different numbers under the two marks, as 1,234 does."""
    return bool(re.search(r"\d[.,]\d", text)) and len(readings(text)) == 2


def proven_marks(texts: Iterable[str]) -> list[str]:
    """The decimal marks of the values that can be read in only one way, commonest first."""
    marked = (readings(text) for text in texts if "." in text or "," in text)
    proofs = Counter(marks.pop() for marks in marked if len(marks) == 1)
    return [mark for mark, _ in proofs.most_common()]


def mark_in_doubt(
    columns: Sequence[Sequence[str]], others: Iterable[str], *, commas_separate: bool
) -> str | None:
    """The mark for columns whose values, like 1.234, prove none, if the file settles it.

    Where commas separate the values the mark is a point, unless the `others` have decimal commas
    or a column sets 1.234 beside whole numbers.
    """
    nearby = proven_marks(others)
    if not commas_separate:
        return nearby[0] if len(nearby) == 1 else None
    mixed = any(any(map(str.isdigit, own)) and any("." in text for text in own) for own in columns)
    return "point" if "point" in nearby or not (nearby or mixed) else None


def shared_sign(texts: Sequence[str]) -> str:
    """The percent or currency sign that most of these values carry, if any."""
    signs = Counter(next((sign for sign in _SIGNS if sign in text), "") for text in texts)
    return signs.most_common(1)[0][0] if signs else ""


def is_absent_sql(column: str, marks: Iterable[str] = (*NO_VALUE, *CENSUS_MARKS)) -> str:
    """True where the text says that there is no value."""
    # An IN list would become a join, which is evaluated for every row even inside a CASE.
    return f"list_contains([{', '.join(map(quote, marks))}], coalesce(lower(trim({column})), ''))"


def number_sql(column: str, mark: str, sign: str = "") -> str:
    """The column's text as a double, or null where it is not a number with this `sign`."""
    if sign:  # 8% is 8, so a value with no sign might be on another scale
        unsigned = f"regexp_replace(trim({column}), '^([-+−]?)[{sign}]|[{sign}]$', '\\1')"
        return f"CASE WHEN contains({column}, '{sign}') THEN {number_sql(unsigned, mark)} END"
    bare = f"regexp_replace({column}, {quote(_GAPS)}, '', 'g')"
    bare = f"translate({bare}, '{_TYPOGRAPHIC}', '{_PLAIN}')"
    if mark == "point":
        plain = f"replace({bare}, ',', '')"
    else:
        plain = f"replace(replace({bare}, '.', ''), ',', '.')"
    # A gap may separate thousands, but "12 5" is not 125.
    stray_gap = quote(rf"\d{_GAPS}+(\d\d?|\d{{4,}})(\D|$)")
    tidy = (
        f"CASE WHEN regexp_full_match({bare}, {quote(_PATTERNS[mark])}) "
        f"AND NOT regexp_matches({column}, {stray_gap}) THEN TRY_CAST({plain} AS DOUBLE) END"
    )
    # DuckDB would read 18_24 as 1824.
    quick = f"CASE WHEN NOT contains({column}, '_') THEN TRY_CAST({column} AS DOUBLE) END"
    return f"coalesce({quick}, {tidy})" if mark == "point" else tidy
