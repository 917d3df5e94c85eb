"""What notebooks and the publisher agree on: one MIME type, and how text stays text."""

import re
from collections.abc import Sequence

MIME_TYPE = "application/vnd.citybook+json"
OUTPUT_VARIABLE = "CITYBOOK_OUTPUT"
"""Names the folder in which a running chapter writes `tables/` and `maps/`."""
SPARE_CORE_VARIABLE = "CITYBOOK_SPARE_CORE"
"""Set where a chapter runs alone, and so may draw its figures in forks."""

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_ACTIVE = re.compile(r"""[\\`*_{}\[\]<>#$@|~^&!"':]|-(?=-)|(?<=-)-|(?<=\.)\.""")
_LIST_MARK = re.compile(r"^(\(?\w+(?=[.)] )|(?=[-+=%(]))")


def one_line(text: object) -> str:
    """Text without line breaks or control characters."""
    return re.sub(r"[ \t\r\n\f\v\u2028\u2029]+", " ", _CONTROLS.sub("", str(text)))


def escape(text: object) -> str:
    """Markdown that shows the text as typed, in MyST, Pandoc and JupyterLab alike."""
    return _LIST_MARK.sub(r"\1\\", _ACTIVE.sub(r"\\\g<0>", one_line(text)))


def unescape(markdown: str) -> str:
    """Roughly the text that the Markdown shows, for terminals and alt text."""
    without_links = re.sub(r"(?<!\\)\[((?:\\.|[^\]])*)\]\([^)]*\)", r"\1", markdown)
    return re.sub(r"\\(\W|_)|[*`$]", lambda match: match[1] or "", without_links)


def fenced(opening: str, body: str) -> str:
    """A fenced block that nothing in its body can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}{opening}\n{body}\n{fence}"


def pipe_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[bool]
) -> str:
    """A table of Markdown cells. Word takes its column widths from the lengths of the rules."""
    widths = [min(max(map(len, column)), 40) for column in zip(headings, *rows, strict=True)]
    dashes = ["-" * max(width, 8) for width in widths]
    rules = [f"{line}:" if flush else f":{line}" for line, flush in zip(dashes, right, strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rules, *rows))
