"""Computed text. Every string is shown as typed; only these functions add markup to one.

That way a name from a user's file can go straight into an f-string:

    report.say(f"{see('fig-routes')} shows that {name} takes {percent(share)} of the trips.")
"""

import datetime
import math as maths
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from citybook.common.markup import escape, one_line, unescape

# Markup travels between two of these marks, which no file can contain.
_MARK = f"\ufdd0{secrets.token_hex(4)}\ufdd1"
_NOUNS = {"fig": "figure", "tbl": "table", "eq": "equation", "sec": "section"}
MISSING = "–"


def to_markdown(text: str) -> str:
    """Escape the text, except for the markup that this module put in it."""
    parts = str(text).split(_MARK)
    return "".join(part if index % 2 else escape(part) for index, part in enumerate(parts)).strip()


def to_plain(text: object) -> str:
    """The text without the markup that this module put in it."""
    parts = str(text).split(_MARK)
    return "".join(unescape(part) if index % 2 else part for index, part in enumerate(parts))


def _markup(markdown: str) -> str:
    return f"{_MARK}{markdown}{_MARK}"


def see(label: str, *, start: bool = False) -> str:
    """A reference such as "Figure 2.1". Pass `start` where it opens a sentence."""
    return _markup(f"[{'The' if start else 'the'} {_NOUNS[label.split('-')[0]]}](#{label})")


def link(text: str, target: str) -> str:
    """A link to `#sec-name` or to an address that the chapter's author wrote."""
    return _markup(f"[{to_markdown(text)}]({target})")


def cite(text: str, key: str) -> str:
    """A citation of a bibliography entry, worded as `text`."""
    return link(text, f"#cite-{key}")


def strong(text: str) -> str:
    """Bold text."""
    return _markup(f"**{to_markdown(text)}**")


def emphasis(text: str) -> str:
    """Italic text."""
    return _markup(f"*{to_markdown(text)}*")


def code(text: object) -> str:
    """A parameter, column or file name, in the code font."""
    name = one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    gap = " " if "`" in name else ""
    return name if "|" in name else _markup(f"{fence}{gap}{name}{gap}{fence}")


def math(latex: str) -> str:
    """Inline mathematics. Never put a user's text in it."""
    return _markup(f"${latex}$")


def number(value: float | None, decimals: int | None = None, *, signed: bool = False) -> str:
    """A number with thousands commas and a true minus: three significant digits by default."""
    if value is None or maths.isnan(value):
        return MISSING
    if maths.isinf(value):
        return "∞" if value > 0 else "−∞"
    if decimals is None:
        if 0 < abs(value) < 1e-4:
            mantissa, exponent = f"{value:.1e}".split("e")
            power = str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
            return f"{mantissa.replace('-', '−')} × 10{power}"
        decimals = 0 if value == int(value) else decimals_for(value)
    rounded = round(float(value), decimals) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{decimals}f}".replace("-", "−")


def decimals_for(value: float) -> int:
    """How many decimals give three significant digits."""
    return max(0, 2 - maths.floor(maths.log10(abs(value)))) if value else 0


def percent(share: float | None, decimals: int = 0, *, signed: bool = False) -> str:
    """A share as a percentage: 0.25 is 25%."""
    if share is None or maths.isnan(share):
        return MISSING
    return number(100 * share, decimals, signed=signed) + "%"


def about(value: float, digits: int = 2) -> str:
    """An estimate, rounded so as to claim no false precision: 9,437 is 9,400."""
    if not maths.isfinite(value) or value == 0:
        return number(value)
    decimals = digits - 1 - int(f"{value:.{digits - 1}e}".split("e")[1])  # 9.97 rounds up to 10
    return number(round(value, decimals), max(decimals, 0))


@dataclass(frozen=True)
class Noun:
    """What things are called, for `one` and for `many`. A regular plural may be left out."""

    one: str
    many: str = ""

    def __post_init__(self) -> None:
        if not self.many:
            head, *rest = re.split("(?= (?:of|on|in|per) )", self.one, maxsplit=1)
            object.__setattr__(self, "many", _regular_plural(head) + "".join(rest))

    @classmethod
    def of(cls, words: str | Sequence[str] | None, default: str) -> Noun:
        """From a parameter that is unset, or is `child`, `child,children` or such a list."""
        forms = words.split(",") if isinstance(words, str) else words or [default]
        return cls(*(form.strip() for form in forms[:2]))

    def count(self, count: float) -> str:
        """1 county, or 62 counties."""
        shown = number(count, 0)
        return f"{shown} {self.one if shown == '1' else self.many}"


def _regular_plural(word: str) -> str:
    if re.search(r"\bperson$", word):
        return word.removesuffix("rson") + "ople"
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if re.search("(s|x|z|ch|sh)$", word) else "s")


def capital(text: str) -> str:
    """The text with its first letter raised, and the rest as typed."""
    return text[:1].upper() + text[1:]


def plural(count: float, one: str, many: str | None = None) -> str:
    """A count with its noun: 1 trip, or 1,204 trips."""
    return Noun(one, many or "").count(count)


def date(day: datetime.date, last: datetime.date | None = None) -> str:
    """A day, as in 5 March 2019, or the days from it to `last`."""
    return " to ".join(f"{one.day} {one:%B %Y}" for one in dict.fromkeys([day, last or day]))


def join(items: Iterable[object], *, most: int = 8, last: str = "and") -> str:
    """A list in words (a, b and c), cut short with a count beyond `most` items."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
