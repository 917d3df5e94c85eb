"""The library's reference, read from its source so that nothing heavy is imported."""

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from citybook.common.errors import BuildError
from citybook.common.markup import escape, fenced


def library_reference(packages: Iterable[str]) -> str:
    """A section for each package, with every name in its `__all__`."""
    return "\n\n".join(piece for package in packages for piece in _package(package))


def _package(name: str) -> Iterator[str]:
    tree = _parse(name)
    yield f"## {name}"
    yield _prose(ast.get_docstring(tree) or "")
    homes = {
        alias.name: node.module
        for node in tree.body
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }
    public = next(
        ast.literal_eval(node.value)
        for node in tree.body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    )
    for member in sorted(public, key=lambda member: (member[0].isupper(), member)):
        yield f"### {escape(member)}"
        for node in _parse(homes[member]).body:
            if isinstance(node, ast.FunctionDef) and node.name == member:
                yield fenced(
                    "python", textwrap.fill(_signature(node), 88, subsequent_indent="    ")
                )
                yield _prose(ast.get_docstring(node) or "")
            elif isinstance(node, ast.ClassDef) and node.name == member:
                yield from _class(node)


def _class(node: ast.ClassDef) -> Iterator[str]:
    yield _prose(ast.get_docstring(node) or "")
    names = [ast.unparse(item.target) for item in node.body if isinstance(item, ast.AnnAssign)]
    fields = [f"`{name}`" for name in names if not name.startswith("_")]
    items = [f"Fields: {', '.join(fields)}"] if fields else []
    for item in node.body:
        if isinstance(item, ast.FunctionDef) and not item.name.startswith("_"):
            is_property = any("property" in ast.unparse(d) for d in item.decorator_list)
            summary = (ast.get_docstring(item) or "").split("\n\n")[0]
            items.append(f"`{item.name if is_property else _signature(item)}` {_prose(summary)}")
    yield "\n".join(f"- {item}" for item in items if item)


def _signature(function: ast.FunctionDef) -> str:
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{function.name}({ast.unparse(function.args).removeprefix('self').lstrip(', ')})"


def _prose(docstring: str) -> str:
    """A docstring as Markdown: indented paragraphs are listings, and only backticks are markup."""
    paragraphs = []
    for paragraph in docstring.split("\n\n"):
        if paragraph.startswith("    ") or ">>>" in paragraph:
            paragraphs.append(fenced("text", textwrap.dedent(paragraph)))
        else:
            lines = re.split(r"\n(?=- )", paragraph)
            paragraphs.append("\n".join(map(_line, lines)))
    return "\n\n".join(paragraphs)


def _line(text: str) -> str:
    bullet = "- " if text.startswith("- ") else ""
    pieces = re.split(r"(`[^`]+`)", " ".join(text.removeprefix(bullet).split()))
    return bullet + "".join(p if index % 2 else escape(p) for index, p in enumerate(pieces))


def _parse(module: str) -> ast.Module:
    top, *inner = module.split(".")
    spec = find_spec(top)
    for name in inner:
        spec = spec and PathFinder.find_spec(name, spec.submodule_search_locations)
    if not (spec and spec.origin):
        raise BuildError(f'There is no module "{module}" to describe.')
    return ast.parse(Path(spec.origin).read_bytes())
