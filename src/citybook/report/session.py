"""The object through which a running chapter speaks. One call feeds every output."""

import ast
import base64
import math
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from IPython.display import display

from citybook.common.errors import BuildError, CheckError
from citybook.common.markup import MIME_TYPE, OUTPUT_VARIABLE
from citybook.inputs.sources import SHAPEFILE_PARTS, Dialect
from citybook.parameters.declarations import declared_kinds
from citybook.parameters.resolution import Resolved, resolve
from citybook.parameters.validation import validate
from citybook.report.published import PUBLISHED_COLUMNS, compare
from citybook.report.tables import Column, markdown_table, with_index, write_csv, write_layer
from citybook.report.text import code, join, number, see, to_markdown, to_plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FINDINGS = "findings"


def begin(chapter: str, namespace: Mapping[str, Any]) -> "Report":
    """Validate the parameters in a notebook's `globals()`, and resolve its named data sets."""
    kinds = declared_kinds("\n".join(namespace["In"]))  # IPython's history of the cells run
    given = {name: namespace[name] for name in (*kinds, *_injected_names(namespace))}
    values = validate(given, kinds, chapter=chapter, folder=Path.cwd())
    return Report(resolve(values, kinds, chapter=chapter))


class Report:
    """A chapter's parameters, and its vocabulary. Text is shown as typed: see `report.text`."""

    def __init__(self, resolved: Resolved) -> None:
        self.parameters = SimpleNamespace(**resolved.values)
        self.dataset = resolved.dataset
        self.dialect = Dialect(**{f.name: resolved.values.get(f.name) for f in fields(Dialect)})
        self._inputs = resolved.inputs
        self._findings: list[str] = []
        self._checks: dict[str, dict[str, Any]] = {}
        self._excluded: dict[str, int] = {}
        self._adjusted: dict[str, int] = {}
        self._values: dict[str, Any] = {}
        self._stated = resolved.stated
        self._folder = Path(folder) if (folder := os.environ.get(OUTPUT_VARIABLE)) else None

    def say(self, *sentences: str) -> None:
        """A paragraph of computed sentences. Empty ones are skipped."""
        if text := " ".join(filter(None, sentences)):
            _show("text", to_markdown(text))

    def heading(self, text: str) -> None:
        """The heading of a subsection that only some data call for."""
        _show("text", f"### {to_markdown(text)}")

    def findings(self) -> None:
        """Keep this place, at the top of the chapter, for what `finding` adds later."""
        self._findings.clear()
        _show(_FINDINGS, "", display_id=_FINDINGS)

    def finding(self, *sentences: str) -> None:
        """Add a point to the findings. It must make sense to someone who reads nothing else."""
        self._findings.append(f"- {to_markdown(' '.join(filter(None, sentences)))}")
        _show(_FINDINGS, "\n".join(self._findings), display_id=_FINDINGS, update=True)

    def describe_data(self) -> None:
        """Say where the data come from."""
        if self.dataset:
            self.say(self.dataset.description)
        else:
            names = (f.name for f in self._inputs if not f.name.endswith(SHAPEFILE_PARTS))
            self.say(f"The data come from {join(map(code, names))}.")

    def figure(
        self,
        name: str,
        figure: "Figure",
        caption: str,
        *,
        alt: str,
        interactive: Mapping[str, Any] | None = None,
    ) -> None:
        """A numbered figure, labelled `fig-NAME`. On the web a Vega-Lite spec may replace it."""
        from citybook.report.style import render

        svg, png = render(figure)
        content = {
            "kind": "figure",
            "label": f"fig-{_checked(name)}",
            "caption": to_markdown(caption),
            "alt": to_plain(alt),
            "svg": svg,
            "interactive": _plain(interactive),
        }
        bundle = {"image/png": base64.b64encode(png).decode(), "text/plain": to_plain(alt)}
        display(bundle | {MIME_TYPE: content}, raw=True)
        _show("caption", f'<a id="fig-{name}"></a>**Figure.** {content["caption"]}')

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        caption: str,
        columns: Mapping[str, Column | str],
        *,
        rows: int = 20,
    ) -> None:
        """A numbered table, labelled `tbl-NAME`, of the first rows of the chosen columns.

        `columns` maps each to its heading or `Column`. The whole frame goes to `tables/NAME.csv`.
        """
        self.export(name, frame)
        if len(frame) > rows:
            caption += f" The first {rows} of {number(len(frame))} rows are shown."
        table, text = markdown_table(with_index(frame.head(rows)), columns), to_markdown(caption)
        shown = f'<a id="tbl-{name}"></a>**Table.** {text}\n\n{table}'
        _show("table", shown, label=f"tbl-{name}", caption=text, table=table)

    def export(self, name: str, frame: pd.DataFrame) -> None:
        """Write `tables/NAME.csv` without showing it."""
        if self._folder:
            write_csv(frame, self._folder / "tables" / f"{_checked(name)}.csv")

    def layer(self, name: str, frame: pd.DataFrame) -> None:
        """Write a GeoDataFrame to `maps/NAME.gpkg`."""
        if self._folder:
            write_layer(frame, self._folder / "maps" / f"{_checked(name)}.gpkg")

    def record(self, **values: Any) -> None:
        """Headline figures for `results.json`, at full precision."""
        self._values |= _plain(values)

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
        self.say(
            f"{see('tbl-checks', start=True)} lists the checks. A check of the method must pass,",
            "or the run stops. A diagnostic looks for trouble in the data, and is flagged if it",
            "finds some and clear if not.",
        )
        caption = "Checks of the method, then diagnostics of the data."
        headings = {"name": "Check", "outcome": "Outcome", "detail": "Evidence"}
        self.table("checks", checks, caption, headings, rows=100)
        counted = [("Left out", *item) for item in self._excluded.items()]
        counted += [("Adjusted", *item) for item in self._adjusted.items()]
        if counted:
            frame = pd.DataFrame(counted, columns=["action", "reason", "count"])
            caption = "What was left out of the input, and what was repaired or assumed."
            headings = {"action": "Action", "reason": "Reason", "count": "Count"}
            self.table("exclusions", frame, caption, headings, rows=100)
        else:
            self.say("Nothing in the input was left out, repaired or assumed.")
        published = compare(self.dataset.published if self.dataset else [], self._values)
        if len(published):
            caption = "Figures as they were published, beside the same figures from this run."
            self.table("published", published, caption, PUBLISHED_COLUMNS, rows=100)
        _show("results", "", results=self._results())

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
