"""The rules of docs/architecture.md."""

import ast
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import citybook

SOURCE = Path(citybook.__file__).parent
TOPICS = {"flows", "similarity", "taxi", "ratings", "compactness"}
MAY_IMPORT = {topic: {"common", "inputs", "report"} for topic in TOPICS} | {
    "common": set(),
    "inputs": {"common"},
    "parameters": {"common", "inputs"},
    "report": {"common", "inputs", "parameters"},
    "publish": {"common", "inputs", "parameters", "report"},
}
PRESENTATION = {"narration", "figures"}


def imports(path, *, lazy=True):
    """The dotted names that a module imports, with or without those inside its functions."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree) if lazy else tree.body:
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def modules(package):
    return sorted((SOURCE / package).rglob("*.py"))


def presents(path):
    return bool(PRESENTATION & set(path.relative_to(SOURCE).with_suffix("").parts))


def test_every_package_has_a_rule():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("package", sorted(MAY_IMPORT))
def test_imports_run_one_way(package):
    names = (name for path in modules(package) for name in imports(path))
    assert {name[1] for name in names if name[0] == "citybook"} <= MAY_IMPORT[package] | {package}


@pytest.mark.parametrize("topic", sorted(TOPICS))
def test_models_import_neither_wording_nor_plotting(topic):
    unwanted = PRESENTATION | {"report", "matplotlib", "altair"}
    models = [path for path in modules(topic) if not presents(path)]
    assert not [(p.name, name) for p in models for name in imports(p) if unwanted & set(name[:3])]


@pytest.mark.parametrize("topic", sorted(TOPICS))
def test_every_topic_has_the_same_shape(topic):
    parts = {path.stem for path in (SOURCE / topic).iterdir()}
    assert {"reading", "simulation", "evaluation"} | PRESENTATION <= parts


def test_the_command_line_imports_its_work_late():
    names = imports(SOURCE / "cli.py", lazy=False)
    assert {name[1] for name in names if name[0] == "citybook"} <= {"common"}


def test_no_class_name_means_two_things():
    homes = defaultdict(list)
    for path in modules("."):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(path.relative_to(SOURCE).as_posix())
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


@pytest.mark.parametrize(
    ("wanted", "unwanted"),
    [(sorted(TOPICS), "matplotlib"), (["cli"], "numpy"), (["publish.run"], "pandas")],
)
def test_nothing_heavy_is_imported_needlessly(wanted, unwanted):
    names = ", ".join(f"citybook.{module}" for module in wanted)
    code = f"import sys, {names}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
