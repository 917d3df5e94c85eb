"""What the five topics and their notebooks have in common."""

import ast
import doctest
import inspect
import pickle
import subprocess
import sys
from importlib import import_module, metadata

import jupytext
import pytest

import citybook
from citybook.common.resources import shipped_book
from citybook.report import Report

CHAPTERS = {
    "flows": "flows",
    "site-similarity": "similarity",
    "taxi-hierarchy": "taxi",
    "missing-ratings": "ratings",
    "compactness": "compactness",
}
FUNCTIONS = {
    f"{topic}.{name}": getattr(module, name)
    for topic in CHAPTERS.values()
    for module in [import_module(f"citybook.{topic}")]
    for name in module.__all__
    if callable(getattr(module, name)) and not inspect.isclass(getattr(module, name))
}


def notebook(chapter):
    return jupytext.read(shipped_book() / "chapters" / f"{chapter}.md", fmt="md:myst")


def code_cells(chapter):
    cells = (cell for cell in notebook(chapter).cells if cell.cell_type == "code")
    return [cell for cell in cells if "parameters" not in cell.metadata.get("tags", [])]


def is_hidden(cell):
    return "remove-input" in cell.metadata.get("tags", [])


def test_the_package_has_a_version():
    assert citybook.__version__ == metadata.version("citybook")


def test_every_exported_function_has_an_example():
    assert [name for name, function in FUNCTIONS.items() if ">>>" not in function.__doc__] == []


def test_every_exported_function_shows_its_signature():
    for name, function in (FUNCTIONS | {"figure": Report.figure}).items():
        assert inspect.signature(function).return_annotation is not inspect.Signature.empty, name


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if ".fit_" in name])
def test_every_fit_keeps_the_convention(name):
    function, made = FUNCTIONS[name], []

    def recording(*arguments, **options):
        made.append(function(*arguments, **options))
        return made[-1]

    names = vars(inspect.getmodule(function)) | {function.__name__: recording}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"citybook.{name}", recording)
        for example in doctest.DocTestParser().get_examples(function.__doc__):
            exec(example.source, names)
    for fit in made[0].values() if isinstance(made[0], dict) else made[:1]:
        copy = pickle.loads(pickle.dumps(fit))
        assert {"estimate", "std_error", "lower", "upper"} <= set(copy.coefficients)
        assert copy.summary().equals(fit.summary())
        assert len(repr(copy).splitlines()) < 12 and "<table" in copy._repr_html_()


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_hidden_cells_are_few_and_short(chapter):
    hidden = [cell.source for cell in code_cells(chapter) if is_hidden(cell)]
    lengths = [len([line for line in source.splitlines() if line]) for source in hidden]
    assert max(lengths) <= 3 and sum(lengths) < 100


@pytest.mark.parametrize(("chapter", "topic"), CHAPTERS.items())
def test_a_notebook_uses_only_documented_names(chapter, topic):
    nodes = [node for cell in code_cells(chapter) for node in ast.walk(ast.parse(cell.source))]
    exported = {
        name: import_module(name).__all__ for name in ("citybook.report", f"citybook.{topic}")
    }
    documented = {f"{module}.{name}" for module, names in exported.items() for name in names}
    documented |= {f"citybook.{topic}", f"citybook.{topic}.narration"}
    used = set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            used |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == topic:
            used.add(f"citybook.{topic}.{node.attr}")
    assert {name for name in used if name.startswith("citybook")} <= documented


def ruff(source, name, *options):
    command = [sys.executable, "-m", "ruff", "check", "--quiet", "--stdin-filename", name, *options]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_ruff_passes_the_notebook(chapter):
    whole = notebook(chapter)
    whole.cells = code_cells(chapter)  # the parameters' types are citybook's words, not Python's
    ruff(jupytext.writes(whole, "ipynb"), f"{chapter}.ipynb")


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_visible_cells_use_only_names_that_the_reader_has_seen(chapter):
    visible = "\n".join(cell.source for cell in code_cells(chapter) if not is_hidden(cell))
    ruff(visible, f"{chapter}.py", "--select=F821")
