"""Read and rewrite a notebook's `parameters` cell, where each line declares one parameter:

zoom: "integer[1, 22]" = 14  # The grid's zoom level.

Papermill cannot read a point or a minus sign in an annotation, so such limits close the comment:

side: "number" = None  # The side of a cell. From 0.01 to 5000.
"""

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from citybook.common.errors import BuildError
from citybook.parameters.kinds import Kind

_ANNOTATED = r'(\w+): "([^"]+)" ='
_LIMITS = r"(?: From (-?[\d.]+) to (-?[\d.]+)\.)?"
_DECLARATION = re.compile(rf"{_ANNOTATED} (.*?)  # (.+?){_LIMITS}")


@dataclass(frozen=True)
class Parameter:
    """One declared parameter."""

    name: str
    kind: Kind
    default: Any
    meaning: str

    @property
    def default_text(self) -> str:
        """The default as it would be typed on the command line."""
        if isinstance(self.default, list):
            return ",".join(map(str, self.default))
        return self.default if isinstance(self.default, str) else str(self.default).lower()


def read_declarations(source: str) -> dict[str, Parameter]:
    """The parameters that the cell declares, in order."""
    declared = {}
    for line in source.split("\n"):
        if match := _DECLARATION.fullmatch(line):
            name, annotation, default, meaning, least, most = match.groups()
            kind = _kind(annotation, least, most)
            declared[name] = Parameter(name, kind, ast.literal_eval(default), meaning)
        elif line.strip() and not line.startswith("#"):
            raise BuildError(
                f'Declare parameters as name: "type" = default  # meaning. Got: {line}'
            )
    return declared


def declared_kinds(source: str) -> dict[str, Kind]:
    """The type of each parameter in code that a reader may have edited."""
    found = re.findall(rf"^{_ANNOTATED}.*?{_LIMITS}$", source, re.MULTILINE)
    return {name: _kind(*declaration) for name, *declaration in found}


def _kind(annotation: str, least: str | None, most: str | None) -> Kind:
    return Kind.parse(f"{annotation}[{least}, {most}]" if least else annotation)


def write_values(source: str, values: Mapping[str, Any]) -> str:
    """The cell with these values in place of its defaults."""

    def rewrite(line: str) -> str:
        match = _DECLARATION.fullmatch(line)
        if not match or match[1] not in values:
            return line
        value = values[match[1]]
        literal = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
        # Papermill's parser would take these, even in a string, for a comment and an assignment.
        literal = literal.replace("#", r"\x23").replace("=", r"\x3d")
        return line[: match.start(3)] + literal + line[match.end(3) :]

    return "\n".join(rewrite(line) for line in source.split("\n"))
