"""Execute several pages at once, with a progress bar for each."""

import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from citybook.common.errors import InputError
from citybook.publish.execute import Executed, execute
from citybook.publish.kernel import Kernels
from citybook.publish.pages import Page

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

# More kernels than cores lets the short chapters finish beside the long ones.
_MOST_KERNELS = min(8, 3 * (os.process_cpu_count() or 1))


def execute_all(
    pages: Sequence[Page], folders: Mapping[str, Path], kernels: Kernels, *, for_book: bool
) -> dict[str, Executed]:
    """Each page's run, by name. The first failure stops the others, and `kernels` ends closed."""
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn())
    bars = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )

    def run_page(page: Page) -> Executed:
        bar, start = bars.add_task(page.name, total=None), time.perf_counter()
        if not console.is_terminal:
            console.print(f"{page.name}: running")

        def on_cell(done: int, total: int) -> None:
            bars.update(bar, completed=done, total=total)

        try:
            executed = execute(
                page, folders[page.name], kernels, for_book=for_book, on_cell=on_cell
            )
        except InputError as error:
            raise InputError(f"{page.name}: {error}" if for_book else str(error)) from None
        bars.remove_task(bar)
        console.print(f"{page.name}: done in {time.perf_counter() - start:.1f} s")
        for warning in executed.warnings:
            console.print(f"{page.name}: warning: {warning}")
        return executed

    # Each notebook runs in its own kernel process; these threads only wait for them.
    with bars, ThreadPoolExecutor(_MOST_KERNELS) as pool, kernels:
        futures = {page.name: pool.submit(run_page, page) for page in pages}
        for future in as_completed(futures.values()):
            future.result()
    return {name: future.result() for name, future in futures.items()}
