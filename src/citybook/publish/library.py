"""The library's reference. Griffe reads it from the source, so that nothing heavy is imported."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import griffe

from citybook.common.errors import BuildError
from citybook.common.markup import escape, fenced

_WIDTH = 65  # of a signature on one line


def library_reference(packages: Sequence[str]) -> str:
    """A section for each package: every name in its `__all__`, and the results that they give."""
    loader = griffe.GriffeLoader(allow_inspection=False)
    try:
        for top in dict.fromkeys(name.partition(".")[0] for name in packages):
            loader.load(top, try_relative_path=False)
        modules = [loader.modules_collection[name] for name in packages]
    except (ImportError, KeyError) as error:
        raise BuildError(f"There is no module {error} to describe.") from None
    return "\n\n".join(piece for module in modules for piece in _Section(module).write() if piece)


class _Section:
    """One package. `_classes` holds those that it describes, by the path of their definition."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._exported = sorted(map(str, module.exports or ()))
        members = [_definition(module[name]) for name in self._exported]
        self._functions = [member for member in members if member.is_function]
        self._classes = {member.path: member for member in members if member.is_class}
        self._values = [member for member in members if member.is_attribute]
        for function in self._functions:
            self._classes |= {result.path: result for result in _results(function)}
        for one in list(self._classes.values()):
            for method in (member for member in _public_members(one) if member.is_function):
                self._classes |= {result.path: result for result in _results(method)}

    def write(self) -> Iterator[str]:
        yield f"## {self._module.path}"
        yield _docstring(self._module)
        for function in self._functions:
            yield from self._opening(function, _signature(function))
            if links := self._links(function):
                yield f"Returns {links}."
        for value in self._values:
            yield from self._opening(value, "")
        for one in sorted(self._classes.values(), key=lambda one: one.name):
            yield from self._opening(one, "")
            yield from self._members(one)

    def _opening(self, member: Any, signature: str) -> Iterator[str]:
        yield f'<a id="{self._label(member)}"></a>\n### {escape(member.name)}'
        if member.name in self._exported:
            listing = f"from {self._module.path} import {member.name}\n\n{signature}"
            yield fenced("python", listing.strip())
        yield _docstring(member)

    def _members(self, one: Any) -> Iterator[str]:
        members = _public_members(one)
        fields = []
        for field in (member for member in members if member.is_attribute):
            links = self._links(field)
            if _results(field) and not (links or field.docstring):
                continue  # the model's own workings
            kind = f"`{field.annotation}`" if field.annotation else ""
            meaning = _text(field.docstring.value.split("\n\n")[0]) if field.docstring else ""
            if links.startswith(f"[{kind}]"):
                kind, links = links, ""
            about = " ".join(filter(None, [kind, meaning, links and f"See {links}."]))
            fields.append(f"- **`{field.name}`** {about}")
        yield "\n".join(fields)
        for method in (member for member in members if member.is_function):
            yield fenced("python", f"{one.name}.{_signature(method)}")
            yield _docstring(method)
            if links := self._links(method):
                yield f"Returns {links}."

    def _label(self, member: Any) -> str:
        kind = "class-" if member.is_class else ""  # labels ignore case
        return f"sec-{self._module.name}-{kind}{member.name}"

    def _links(self, member: Any) -> str:
        described = (one for one in _results(member) if one.path in self._classes)
        return ", ".join(f"[`{one.name}`](#{self._label(one)})" for one in described)


def _definition(member: Any) -> Any:
    return member.final_target if member.is_alias else member


def _public_members(one: Any) -> list[Any]:
    """Inherited members first, as a dataclass orders its fields."""
    members = {
        name: member for base in [*one.mro()[::-1], one] for name, member in base.members.items()
    }
    return [member for name, member in members.items() if not name.startswith("_")]


def _results(member: Any) -> list[Any]:
    """The library's own classes that a function returns, or a field holds."""
    annotation = member.returns if member.is_function else member.annotation
    found = {}
    for name in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ():
        if isinstance(name, griffe.ExprName):
            try:
                one = _definition(member.modules_collection[name.canonical_path])
            except KeyError, griffe.AliasResolutionError:  # of another package
                continue
            if one.is_class and not one.name.startswith("_"):
                found[one.path] = one
    return list(found.values())


def _signature(function: Any) -> str:
    written: list[str] = []
    for one in function.parameters:
        stars = {"var_positional": "*", "var_keyword": "**"}.get(one.kind.name, "")
        if one.kind.name == "keyword_only" and not any(text[0] == "*" for text in written):
            written.append("*")
        annotation = f": {one.annotation}" if one.annotation else ""
        default = f" = {one.default}" if one.default is not None and not stars else ""
        written += [] if one.name in ("self", "cls") else [stars + one.name + annotation + default]
    result = f" -> {function.returns}" if function.returns else ""
    if len(line := f"{function.name}({', '.join(written)}){result}") <= _WIDTH:
        return line
    return "".join([f"{function.name}(\n", *(f"    {one},\n" for one in written), f"){result}"])


def _docstring(member: Any) -> str:
    """As Markdown: examples and indented paragraphs are listings, and only backticks are markup."""

    def language(paragraph: str) -> str:
        if paragraph.lstrip().startswith(">>>"):
            return "pycon"
        return "text" if paragraph.startswith("    ") else ""

    text = member.docstring.value if member.docstring else ""
    pieces = []
    for listing, paragraphs in groupby(text.split("\n\n"), language):
        if listing:
            pieces.append(fenced(listing, textwrap.dedent("\n\n".join(paragraphs))))
        else:
            pieces += ["\n".join(map(_text, re.split(r"\n(?=- )", one))) for one in paragraphs]
    return "\n\n".join(pieces)


def _text(text: str) -> str:
    bullet = "- " if text.startswith("- ") else ""
    pieces = re.split(r"(`[^`]+`)", " ".join(text.removeprefix(bullet).split()))
    return bullet + "".join(p if index % 2 else escape(p) for index, p in enumerate(pieces))
