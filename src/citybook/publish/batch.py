"""`citybook batch`: many reports from one YAML file, and an index page that compares them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from citybook.common.errors import BuildError, InputError
from citybook.parameters.files import read_mapping, require_mapping
from citybook.publish.batch_index import IndexRow, write_index
from citybook.publish.execute import execute
from citybook.publish.kernel import Kernels
from citybook.publish.output import replacing
from citybook.publish.pages import find_chapter
from citybook.publish.programs import checked_formats
from citybook.publish.progress import console
from citybook.publish.single_report import write_report

_FOLDERS = re.compile(r"""(?<![^\s"'(])(?:/|[A-Z]:\\)(?:[^"'\n/\\]*[^\s"'/\\][/\\])+""")


@dataclass(frozen=True)
class Job:
    """One run. Its paths are relative to `folder`, which a remote worker must be able to read."""

    name: str
    chapter: str
    parameters: dict[str, Any]
    folder: Path
    formats: Sequence[str]
    full: bool = False


@dataclass(frozen=True)
class Outcome:
    """A run's files as bytes, so that a worker needs no access to the output; or its error."""

    job: Job
    files: dict[str, bytes] = field(default_factory=dict)
    error: Exception | None = None
    values: dict[str, Any] = field(default_factory=dict)
    headlines: list[dict[str, Any]] = field(default_factory=list)


def batch(
    file: Path,
    output: Path,
    *,
    formats: Sequence[str] = ("html", "pdf"),
    scheduler: str | None = None,
    full: bool = False,
) -> None:
    """Write each run to a folder of its own under `output`. If any fails, raise at the end."""
    content = read_mapping(file)
    title = str(content.pop("title", None) or file.stem)
    jobs = [replace(job, full=full) for job in _read_jobs(content, file, checked_formats(formats))]
    rows: dict[str, IndexRow] = {}
    errors: list[Exception] = []
    with replacing(output, ["index.html", "summary.csv"]) as (fresh, scratch):
        for outcome in _on_cluster(jobs, scheduler) if scheduler else _on_this_machine(jobs):
            name, error = outcome.job.name, outcome.error or _deliver(outcome, output)
            said = " ".join([str(error or "done"), *getattr(error, "__notes__", [])])
            console.print(f"[{len(rows) + 1}/{len(jobs)}] {name}: {said}")
            report = f"{_folder_name(name)}/report.{outcome.job.formats[0]}"
            row = IndexRow(name, outcome.job.chapter, report, outcome.values, outcome.headlines)
            rows[name] = replace(row, values={}, error=_for_others(error)) if error else row
            errors += [error] if error else []
        write_index(title, [rows[job.name] for job in jobs], fresh, scratch)
    if errors:
        kind = InputError if all(isinstance(e, InputError) for e in errors) else BuildError
        raise kind(f"{len(errors)} of {len(jobs)} runs failed. See {output / 'index.html'}.")


def run_job(job: Job, kernels: Kernels | None = None) -> Outcome:
    """Run one job to the end, whatever goes wrong."""
    if kernels is None:
        with Kernels() as own:
            return run_job(job, own)
    try:
        page = replace(find_chapter(job.chapter), full=job.full).given(job.parameters, job.folder)
        with TemporaryDirectory(dir=kernels.folder) as scratch:
            folder = Path(scratch, "output")
            executed = execute(page, folder, kernels, for_book=False)
            write_report(executed, job.formats, folder, Path(scratch), name=job.name)
            paths = (path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
            return Outcome(job, files, None, executed.results["values"], executed.headlines)
    except Exception as error:
        return Outcome(job, error=error)


def _read_jobs(content: Mapping[str, Any], file: Path, formats: Sequence[str]) -> list[Job]:
    shared = {key: value for key, value in content.items() if key != "runs"}
    if not (runs := require_mapping(content.get("runs"), f'{file.name}: "runs"')):
        raise InputError(f'{file.name} needs "runs", with each run\'s parameters under its name.')
    jobs: dict[str, Job] = {}
    for name, own in runs.items():
        parameters = shared | require_mapping(own, f'{file.name}: "{name}"')
        if not isinstance(chapter := parameters.pop("chapter", None), str):
            raise InputError(f'{file.name}: the run "{name}" needs a "chapter".')
        if other := jobs.get(folder := _folder_name(name).casefold()):
            raise InputError(f'{file.name}: "{name}" and "{other.name}" would share a folder.')
        jobs[folder] = Job(name, chapter, parameters, file.absolute().parent, formats)
    return list(jobs.values())


def _for_others(error: Exception) -> str:
    """Where it failed and why, less the traceback, the notes and the folders of this machine."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return _FOLDERS.sub("", " ".join(dict.fromkeys([lines[0], lines[-1]])))


def _folder_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-") or "run"


def _deliver(outcome: Outcome, output: Path) -> Exception | None:
    try:
        with replacing(output / _folder_name(outcome.job.name), outcome.files) as (fresh, _):
            for name, content in outcome.files.items():
                (fresh / name).parent.mkdir(exist_ok=True)
                (fresh / name).write_bytes(content)
    except (InputError, BuildError, OSError) as error:
        return error
    return None


def _on_this_machine(jobs: Sequence[Job]) -> Iterator[Outcome]:
    """Each job's notebook runs in a kernel process, as many at once as there are cores."""
    with ThreadPoolExecutor(os.process_cpu_count()) as pool, Kernels(len(jobs)) as kernels:
        for future in as_completed([pool.submit(run_job, job, kernels) for job in jobs]):
            yield future.result()


def _on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler needs Dask: install the extra "dask".') from None
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        futures = {client.submit(run_job, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except Exception as error:  # the cluster's own: too many workers died, or it stopped
                yield Outcome(futures[future], error=error)
