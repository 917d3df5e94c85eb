"""What a chapter shows: sentences, figures, tables, map layers, values and checks."""

from citybook.report.session import Report, begin
from citybook.report.tables import Column
from citybook.report.text import (
    Noun,
    about,
    capital,
    cite,
    code,
    date,
    emphasis,
    join,
    link,
    math,
    number,
    percent,
    plural,
    see,
    strong,
)

__all__ = [
    "Column",
    "Noun",
    "Report",
    "about",
    "begin",
    "capital",
    "cite",
    "code",
    "date",
    "emphasis",
    "join",
    "link",
    "math",
    "number",
    "percent",
    "plural",
    "see",
    "strong",
]
