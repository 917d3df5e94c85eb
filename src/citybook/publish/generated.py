"""Pages that the build writes for itself, each called for by `<!-- generate: NAME -->`."""

from collections.abc import Iterable, Mapping, Sequence

from citybook.common.errors import BuildError, nearest
from citybook.common.markup import escape, pipe_table
from citybook.inputs.datasets import datasets
from citybook.publish.bibliography import notebook_citations, reference_list
from citybook.publish.blocks import Block, Card, NumberedFigure
from citybook.publish.execute import Executed
from citybook.publish.library import library_reference
from citybook.publish.pages import Book, Page
from citybook.publish.reading import markdown_blocks, output_blocks

Runs = Mapping[str, Executed]


def generate(request: str, book: Book, runs: Runs) -> Iterable[Block]:
    """The blocks for one request: a name, and for `library` the modules to describe."""
    name, *arguments = request.split()
    if name == "questions":
        return [card for run in runs.values() if (card := _card(run))]
    if name == "library":
        return markdown_blocks(library_reference(arguments))
    if name == "parameters":
        return markdown_blocks(_parameters(book))
    sections = {
        "checks": _checks,
        "inputs": _inputs,
        "settings": _settings,
        "versions": _versions,
        "bibliography": _bibliography,
    }
    if name not in sections:
        known = ["questions", "library", "parameters", *sections]
        raise BuildError(f'Nothing generates "{name}". {nearest(name, known)}')
    return markdown_blocks(sections[name](runs))


def _card(run: Executed) -> Card | None:
    about = run.notebook.metadata.get("citybook")
    blocks = (block for cell in run.notebook.cells for block in output_blocks(cell))
    figures = {block.label: block for block in blocks if isinstance(block, NumberedFigure)}
    if run.page.is_rerun or not about or not figures:
        return None
    figure = figures.get(f"fig-{about['picture']}", next(iter(figures.values())))
    return Card(run.page.name, about["question"], about["method"], figure)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return pipe_table(headings, list(rows), [False] * len(headings))


def _section(page: Page, level: int, body: str) -> str:
    return f"{'#' * level} {page.name.replace('-', ' ').capitalize()}\n\n{body}"


def _value(value: object) -> str:
    return escape(", ".join(map(str, value)) if isinstance(value, list) else value)


def _parameters(book: Book) -> str:
    sections = []
    for page in (page for page in book.pages if page.declared and not page.is_rerun):
        rows = [
            (
                f"`{one.name}`",
                escape(one.kind)
                + ("" if one.default is None else f" ({escape(one.default_text)})"),
                one.meaning,
            )
            for one in page.declared.values()
        ]
        named = [
            f"- `{name}`: {escape(dataset.title)}. {dataset.availability.capitalize()}."
            for name, dataset in datasets(page.chapter).items()
        ]
        body = _table(["Name", "Type (default)", "Meaning"], rows)
        if named:
            body += "\n\nNamed data sets:\n\n" + "\n".join(named)
        sections.append(_section(page, 2, body))
    return "\n\n".join(sections)


def _checks(runs: Runs) -> str:
    def checks_of(run: Executed) -> str:
        rows = [(escape(c["name"]), c["kind"], c["outcome"]) for c in run.results["checks"]]
        evidence = f"[The table]({run.page.name}.md#tbl-checks) gives the evidence for these:"
        return f"{evidence}\n\n{_table(['Check', 'Kind', 'Outcome'], rows)}"

    return "\n\n".join(_section(run.page, 3, checks_of(run)) for run in runs.values())


def _inputs(runs: Runs) -> str:
    inputs = {name: file for run in runs.values() for name, file in run.results["inputs"].items()}
    items = [
        f"- **{escape(name)}.** {escape(file.get('publisher', 'Supplied by the user'))}. "
        f"Licence: {escape(file.get('licence', 'not recorded'))}.\\\n  `{file['sha256']}`"
        for name, file in inputs.items()
    ]
    return "\n".join(items)


def _settings(runs: Runs) -> str:
    def settings_of(run: Executed) -> str:
        used = {k: v for k, v in run.results["parameters"].items() if v not in (None, [])}
        return _table(["Name", "Value"], ((f"`{name}`", _value(v)) for name, v in used.items()))

    return "\n\n".join(_section(run.page, 3, settings_of(run)) for run in runs.values())


def _versions(runs: Runs) -> str:
    versions = {k: v for run in runs.values() for k, v in run.results["versions"].items()}
    return ", ".join(escape(f"{name}\u00a0{version}") for name, version in versions.items()) + "."


def _bibliography(runs: Runs) -> str:
    return reference_list(key for run in runs.values() for key in notebook_citations(run.notebook))
