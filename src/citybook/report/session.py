"""The object through which a running chapter speaks. One call feeds every output."""

import ast
import base64
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from IPython.display import display

from citybook.common.errors import BuildError, CheckError
from citybook.common.markup import MIME_TYPE, OUTPUT_VARIABLE, SPARE_CORE_VARIABLE
from citybook.inputs.sources import SHAPEFILE_PARTS, Dialect
from citybook.parameters.declarations import declared_kinds
from citybook.parameters.resolution import Resolved, resolve
from citybook.parameters.validation import validate
from citybook.report.background import in_a_fork
from citybook.report.published import PUBLISHED_COLUMNS, compare
from citybook.report.tables import Column, markdown_table, with_index, write_csv, write_layer
from citybook.report.text import code, join, number, to_markdown, to_plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from citybook.report.explorer import Explorer

_FINDINGS, _TRUST = "findings", "trust"
_NOTEBOOK_SETTINGS = ExitStack()  # never closed: the kernel is the chapter's own
_ROWS_WORTH_A_FORK = 20_000


def begin(chapter: str, namespace: Mapping[str, Any]) -> "Report":
    """Validate the parameters in a notebook's `globals()`, and resolve its named data sets."""
    from citybook.report.style import book_style

    kinds = declared_kinds("\n".join(namespace["In"]))  # IPython's history of the cells run
    given = {name: namespace[name] for name in (*kinds, *_injected_names(namespace))}
    values = validate(given, kinds, chapter=chapter, folder=Path.cwd())
    _NOTEBOOK_SETTINGS.enter_context(book_style())
    return Report(resolve(values, kinds, chapter=chapter))


class Report:
    """A chapter's parameters, and its vocabulary. Text is shown as typed: see `report.text`."""

    def __init__(self, resolved: Resolved) -> None:
        self.parameters = SimpleNamespace(**resolved.values)
        self.dataset = resolved.dataset
        self.dialect = Dialect(**{f.name: resolved.values.get(f.name) for f in fields(Dialect)})
        self._inputs = resolved.inputs
        self._points: dict[str, list[str]] = {_FINDINGS: [], _TRUST: []}
        self._assumed: list[str] = []
        self._headlines: dict[str, dict[str, Any]] = {}
        self._checks: dict[str, dict[str, Any]] = {}
        self._excluded: dict[str, int] = {}
        self._adjusted: dict[str, int] = {}
        self._values: dict[str, Any] = {}
        self._stated = resolved.stated
        self._has_spare_core = SPARE_CORE_VARIABLE in os.environ
        self._unfinished: dict[object, Callable[[], None]] = {}
        self._folder = Path(folder) if (folder := os.environ.get(OUTPUT_VARIABLE)) else None

    def say(self, *sentences: str) -> None:
        """A paragraph of computed sentences. Empty ones are skipped."""
        if text := " ".join(filter(None, sentences)):
            _show("text", to_markdown(text))

    def heading(self, text: str) -> None:
        """The heading of a subsection that only some data call for."""
        _show("text", f"### {to_markdown(text)}")

    def title(self, text: str) -> None:
        """The title of a report: the user's question, in their words. A chapter keeps its own."""
        _show("title", "", title=to_markdown(text))

    def findings(self) -> None:
        """Keep this place, at the top of the chapter, for what `finding` and `trust` add later."""
        for kind, points in self._points.items():
            points.clear()
            _show(kind, "", display_id=kind)

    def finding(self, *sentences: str) -> None:
        """Add a point to the findings. It must make sense to someone who reads nothing else."""
        self._point(_FINDINGS, sentences)

    def trust(self, *sentences: str) -> None:
        """Add a point on how far to trust the findings, beside the simple rule."""
        self._point(_TRUST, sentences)

    def assume(self, *sentences: str) -> None:
        """State something that was assumed, beside what was left out."""
        self._assumed += _bullet(sentences)

    def _point(self, kind: str, sentences: Iterable[str]) -> None:
        self._points[kind] += _bullet(sentences)
        _show(kind, "\n".join(self._points[kind]), display_id=kind, update=True)

    def describe_data(self) -> None:
        """Say where the data come from."""
        names = (f.name for f in self._inputs if not f.name.endswith(SHAPEFILE_PARTS))
        origin = f"The data come from {join(map(code, names))}."
        _show("data", to_markdown(self.dataset.description if self.dataset else origin))

    def figure(
        self,
        name: str,
        figure: "Figure",
        caption: str,
        *,
        alt: str,
        interactive: "Explorer | Mapping[str, Any] | None" = None,
        main: bool = False,
    ) -> None:
        """A numbered figure, labelled `fig-NAME`. On the web `interactive` replaces it.

        A report shows its `main` figure under the findings.
        """
        from citybook.report.style import render

        content = {
            "kind": "figure",
            "label": f"fig-{_checked(name)}",
            "caption": to_markdown(caption),
            "alt": to_plain(alt),
            "interactive": _figure_spec(interactive),
            "main": main,
        }

        def show(svg: str, png: bytes, **where: Any) -> None:
            bundle = {"image/png": base64.b64encode(png).decode(), "text/plain": to_plain(alt)}
            display(bundle | {MIME_TYPE: content | {"svg": svg}}, raw=True, **where)

        if self._has_spare_core:
            drawn, place = in_a_fork(lambda: render(figure)), content["label"]
            display({"text/plain": ""}, raw=True, display_id=place)
            self._unfinished[drawn] = lambda: show(*drawn(), display_id=place, update=True)
        else:
            show(*render(figure))
        _show("caption", f'<a id="fig-{name}"></a>**Figure.** {content["caption"]}')

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        caption: str,
        columns: Mapping[str, Column | str],
        *,
        rows: int = 20,
        main: bool = False,
    ) -> None:
        """A numbered table, labelled `tbl-NAME`, of the first rows of the chosen columns.

        `columns` maps each to its heading or `Column`. The whole frame goes to `tables/NAME.csv`.
        A report shows its `main` table under the findings.
        """
        self.export(name, frame)
        if len(frame) > rows:
            caption += f" The first {rows} of {number(len(frame))} rows are shown."
        table, text = markdown_table(with_index(frame.head(rows)), columns), to_markdown(caption)
        shown = f'<a id="tbl-{name}"></a>**Table.** {text}\n\n{table}'
        _show("table", shown, label=f"tbl-{name}", caption=text, table=table, main=main)

    def export(self, name: str, frame: pd.DataFrame) -> None:
        """Write `tables/NAME.csv` without showing it."""
        if self._folder:
            self._write(write_csv, frame, self._folder / "tables" / f"{_checked(name)}.csv")

    def layer(self, name: str, frame: pd.DataFrame) -> None:
        """Write a GeoDataFrame to `maps/NAME.gpkg`."""
        if self._folder:
            self._write(write_layer, frame, self._folder / "maps" / f"{_checked(name)}.gpkg")

    def record(self, **values: Any) -> None:
        """Figures for `results.json`, at full precision."""
        self._values |= _plain(values)

    def headline(
        self, name: str, value: float | None, label: str, *, percent: bool = False
    ) -> None:
        """Record a figure that a batch's index compares. Put its unit in the `label`."""
        self.record(**{name: value})
        self._headlines[name] = {"name": name, "label": to_plain(label), "percent": percent}

    def exclude(self, rows: Mapping[str, int]) -> None:
        """Count rows that were left out, by reason."""
        self._excluded |= {reason: int(count) for reason, count in rows.items() if count}

    def adjust(self, rows: Mapping[str, int]) -> None:
        """Count what was repaired, merged or assumed, by reason."""
        self._adjusted |= {reason: int(count) for reason, count in rows.items() if count}

    def check(self, name: str, passed: Any, detail: str) -> None:
        """A check of the method. It stops the build if it fails, so it must not fail by chance."""
        if not passed:
            raise CheckError(f"{to_plain(name)}: {to_plain(detail)}")
        self._checks[name] = _entry(name, "method", "passed", detail)

    def diagnose(self, name: str, flagged: Any, detail: str) -> None:
        """A diagnostic of the data. It never stops the build; say what it means in the text."""
        self._checks[name] = _entry(name, "diagnostic", "flagged" if flagged else "clear", detail)

    def show_checks(self) -> None:
        """Show every check and everything left out or adjusted, and close `results.json`.

        It comes after the last `record`, `check` or `exclude` of the chapter.
        """
        checks = pd.DataFrame(self._checks.values(), columns=["name", "kind", "outcome", "detail"])
        checks = checks.sort_values("kind", ascending=False, kind="stable")
        caption = (
            "A check of the method must pass, or the run stops. A diagnostic looks for trouble in"
            " the data, and is flagged if it finds some and clear if not."
        )
        headings = {"name": "Check", "outcome": "Outcome", "detail": "Evidence"}
        self.table("checks", checks, caption, headings, rows=100)
        self._show_omissions()
        published = compare(self.dataset.published if self.dataset else [], self._values)
        if len(published):
            caption = "Figures as they were published, beside the same figures from this run."
            self.table("published", published, caption, PUBLISHED_COLUMNS, rows=100)
        self._has_spare_core = False  # nothing would collect a later figure
        for work in list(self._unfinished):
            self._unfinished.pop(work)()
        _show("results", "", results=self._results(), headlines=[*self._headlines.values()])

    def _write(self, write: Callable[..., None], frame: pd.DataFrame, path: Path) -> None:
        self._unfinished.pop(path, lambda: None)()
        if self._has_spare_core and len(frame) > _ROWS_WORTH_A_FORK:
            self._unfinished[path] = in_a_fork(lambda: write(frame, path))
        else:
            write(frame, path)

    def _show_omissions(self) -> None:
        counted = {"Left out": self._excluded, "Adjusted": self._adjusted}
        rows = [(action, *item) for action, found in counted.items() for item in found.items()]
        if rows:
            self.export("exclusions", pd.DataFrame(rows, columns=["action", "reason", "count"]))
        points = [] if self._excluded else ["- Nothing in the input was left out."]
        for action, found in counted.items():
            listed = "; ".join(f"{reason} ({number(count)})" for reason, count in found.items())
            points += _bullet([f"{action}: {listed}."] if found else [])
        _show("omissions", "\n".join(points + self._assumed))

    def _results(self) -> dict[str, Any]:
        adjustments = [
            _entry(reason, "adjustment", "counted", number(count)) | {"rows": count}
            for reason, count in self._adjusted.items()
        ]
        checks = [*self._checks.values(), *adjustments]
        return {
            "parameters": self._stated,
            "inputs": {
                file.name: {key: v for key, v in asdict(file).items() if v and key != "name"}
                for file in self._inputs
            },
            "values": self._values,
            "excluded": self._excluded,
            "checks": _plain(checks),
        }


def _show(
    kind: str, markdown: str, *, display_id: str | None = None, update: bool = False, **content: Any
) -> None:
    bundle = {
        "text/markdown": markdown,
        MIME_TYPE: {"kind": kind, "markdown": markdown} | content,
    }
    display(bundle, raw=True, display_id=display_id, update=update)


def _figure_spec(interactive: "Explorer | Mapping[str, Any] | None") -> dict[str, Any] | None:
    """A bare Vega-Lite spec is one panel with no menus."""
    if isinstance(interactive, Mapping):
        return {"panels": [_plain(interactive)], "menus": [], "rows": {}, "readout": []}
    return interactive.to_dict() if interactive else None


def _bullet(sentences: Iterable[str]) -> list[str]:
    text = " ".join(filter(None, sentences))
    return [f"- {to_markdown(text)}"] if text else []


def _entry(name: str, kind: str, outcome: str, detail: str) -> dict[str, Any]:
    return {"name": name, "kind": kind, "outcome": outcome, "detail": detail}


def _checked(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise BuildError(
            f'Name figures, tables and layers in lower case with hyphens, not "{name}".'
        )
    return name


def _plain(value: Any) -> Any:
    """The value as strict JSON data, in which a number that is not finite is null."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Index):
        return _plain(value.tolist())
    if isinstance(value, pd.Series):
        return _plain(value.to_dict())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float) else to_plain(value)


def _injected_names(namespace: Mapping[str, Any]) -> list[str]:
    """The names that plain Papermill has just set, which it lets pass even if they are unknown."""
    cell = namespace.get("_i", "")
    statements = ast.parse(cell).body if cell.startswith("# Parameters\n") else []
    return [ast.unparse(node.targets[0]) for node in statements if isinstance(node, ast.Assign)]
