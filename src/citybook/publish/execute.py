"""Run a page's notebook with Papermill, in a kernel of its own, and deliver what it made."""

import copy
import errno
import json
import logging
import os
import platform
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import requires, version
from pathlib import Path
from queue import Empty
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from citybook.common.errors import BuildError, InputError
from citybook.common.markup import OUTPUT_VARIABLE
from citybook.common.resources import BOOK_VARIABLE, book_root
from citybook.inputs.datasets import DATA_VARIABLE
from citybook.parameters.declarations import write_values
from citybook.parameters.kinds import FILE_KINDS
from citybook.publish.bibliography import references_cell
from citybook.publish.kernel import KernelProcess, Kernels
from citybook.publish.pages import Page, parameters_cell, read_notebook
from citybook.publish.reading import headings_only, shown

# Papermill and nbclient log failures that are then raised, and reported, here.
logging.getLogger("papermill").setLevel(logging.CRITICAL)

_REPORT_TAGS = {"report", "report-only"}
_LEFT_OUT = {
    "chapter": {"report-only"},
    "full": {"report-only", "book-only"},
    "report": {"teaching", "book-only"},
}
_LONGEST_SOCKET_FOLDER = 90
_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Executed:
    """A page's executed notebook, its results, and anything it wrote to standard error."""

    page: Page
    notebook: NotebookNode
    results: dict[str, Any]
    warnings: list[str]
    headlines: list[dict[str, Any]]  # each has the `name` of a value, its `label` and `percent`


class _Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """As Jupyter's own, less the fifth of a second that it spends on clearing old messages."""
        while await self.is_alive():
            self.kernel_info()
            with suppress(Empty):
                await self.get_shell_msg(timeout=1)
                await self.get_iopub_msg(timeout=0.02)
                return
        raise DeadKernelError


class _Manager(AsyncKernelManager):
    """Lets Papermill talk to a kernel that `Kernels` has started."""

    has_kernel = True
    process: KernelProcess
    _client: _Client | None = None

    async def _async_is_alive(self) -> bool:
        return self.process.poll() is None

    is_alive = _async_is_alive

    def client(self, **_: Any) -> _Client:  # type: ignore[override]
        self._client = _Client(parent=self, **self.get_connection_info(session=True))
        self._client.context.reconnect_ivl = 10  # milliseconds: the kernel may not yet listen
        return self._client

    def disconnect(self) -> None:
        if self._client:
            self._client.stop_channels()


def execute(
    page: Page,
    folder: Path,
    kernels: Kernels,
    *,
    for_book: bool,
    on_cell: Callable[[int, int], None] = lambda done, total: None,
) -> Executed:
    """Write `notebook.ipynb`, `results.json`, `tables/` and `maps/` into `folder`.

    `on_cell` hears how many cells are done, and of how many.
    """
    notebook = _prepared(page, for_book)
    folder.mkdir(parents=True, exist_ok=True)
    done = _run(page, notebook, folder, kernels, on_cell)
    warnings = _normalise(done, notebook)
    if not (found := shown(done, "results")):
        raise BuildError(f"{page.name} ended without reaching report.show_checks().")
    keys = ("parameters", "inputs", "versions", "values", "excluded", "checks")
    results = {key: (found[-1]["results"] | {"versions": versions()})[key] for key in keys}
    if references := references_cell(done):
        done.cells.append(references)
    nbformat.write(done, folder / "notebook.ipynb")
    text = json.dumps(results, indent=2, ensure_ascii=False, allow_nan=False)
    (folder / "results.json").write_text(text + "\n", encoding="utf-8")
    return Executed(page, done, results, warnings, found[-1]["headlines"])


@cache
def versions() -> dict[str, str]:
    """The versions of Python, citybook and everything that it depends on directly."""
    needed = [line for line in requires("citybook") or [] if "extra ==" not in line]
    names = ["citybook", *(re.split(r"[^\w.-]", line)[0] for line in needed)]
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def _prepared(page: Page, for_book: bool) -> NotebookNode:
    """The notebook with this run's values in its own parameters cell, where a rerun keeps them."""
    notebook = copy.deepcopy(read_notebook(page.path))
    is_chapter = for_book and not page.is_rerun
    view = "chapter" if is_chapter else "full" if page.full else "report"
    notebook.cells = [cell for cell in notebook.cells if _is_in(view, cell)]
    for cell in notebook.cells if view == "report" else []:
        if cell.cell_type == "markdown" and not _REPORT_TAGS & set(cell.metadata.get("tags", [])):
            cell.source = headings_only(cell.source)
    notebook.cells = [cell for cell in notebook.cells if cell.source]
    if cell := parameters_cell(notebook):
        values = _relative_to_book(page) if for_book else page.values
        cell.source = write_values(cell.source, values)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        if "remove-input" in cell.metadata.get("tags", []):
            cell.metadata.jupyter = {"source_hidden": True}
    notebook.metadata.pop("jupytext", None)
    notebook.metadata.kernelspec = {"name": "python3", "language": "python"}
    notebook.metadata.kernelspec.display_name = "Python 3"
    notebook.nbformat_minor = 5
    return notebook


def _is_in(view: str, cell: NotebookNode) -> bool:
    return not _LEFT_OUT[view] & set(cell.metadata.get("tags", []))


def _relative_to_book(page: Page) -> dict[str, Any]:
    """Files within the book are named from its root, so that its folder leaves no trace."""

    def shorten(value: Any) -> Any:
        if isinstance(value, list):
            return [shorten(item) for item in value]
        return value.removeprefix(f"{book_root().absolute()}{os.sep}")

    files = (name for name in page.values if page.declared[name].kind.name in FILE_KINDS)
    return page.values | {name: shorten(page.values[name]) for name in files}


def _run(
    page: Page,
    notebook: NotebookNode,
    folder: Path,
    kernels: Kernels,
    on_cell: Callable[[int, int], None],
) -> NotebookNode:
    started = [0]

    def on_cell_start(cell: NotebookNode, cell_index: int) -> None:
        started[0] = cell_index
        on_cell(cell_index, len(notebook.cells))

    with ExitStack() as stack:
        folders = TemporaryDirectory(dir=kernels.folder, ignore_cleanup_errors=True)
        scratch = stack.enter_context(folders)
        kernel = _Manager(connection_file=f"{scratch}/kernel.json")
        if os.name == "posix" and len(scratch) < _LONGEST_SOCKET_FOLDER:
            # Sockets in a private folder cannot race another run for a port.
            kernel.transport, kernel.ip = "ipc", f"{scratch}/k"
        kernel.write_connection_file()
        stack.callback(kernel.disconnect)
        try:
            kernel.process = kernels.start(kernel.connection_file, _environment(folder, scratch))
            stack.callback(kernel.process.kill)
            return papermill.execute_notebook(
                copy.deepcopy(notebook),
                None,
                progress_bar=False,
                km=kernel,
                on_cell_start=on_cell_start,
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == "InputError":
                raise InputError(error.evalue) from None
            if os.strerror(errno.ENOSPC) in error.evalue:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder)) from None
            trace = _COLOUR_CODES.sub("", "\n".join(error.traceback)).strip("-\n")
            raise BuildError(f"{page.name} failed in cell {started[0] + 1}:\n{trace}") from None
        except DeadKernelError, RuntimeError:  # the latter if it dies while starting
            raise BuildError(
                f"{page.name} failed in cell {started[0] + 1}: its kernel died, "
                "perhaps for want of memory."
            ) from None


def _environment(folder: Path, scratch: str) -> dict[str, str]:
    settings = {
        OUTPUT_VARIABLE: str(folder),
        BOOK_VARIABLE: str(book_root().absolute()),
        "IPYTHONDIR": scratch,
        "TMPDIR": scratch,
    }
    if data := os.environ.get(DATA_VARIABLE):
        settings[DATA_VARIABLE] = str(Path(data).absolute())
    return settings


def _normalise(done: NotebookNode, source: NotebookNode) -> list[str]:
    """Remove what depends on timing or paths, and return what was written to standard error."""
    warnings = []
    done.metadata = source.metadata
    for cell, original in zip(done.cells, source.cells, strict=True):
        cell.metadata = original.metadata
        if cell.cell_type == "code":
            warnings += [out.text.strip() for out in cell.outputs if out.get("name") == "stderr"]
            outputs, cell.outputs = cell.outputs, []
            for out in (out for out in outputs if out.get("name") != "stderr"):
                # The kernel sends printed text in pieces, on a timer.
                if "name" in out and cell.outputs and "name" in cell.outputs[-1]:
                    cell.outputs[-1].text += out.text
                else:
                    cell.outputs.append(out)
    return warnings
