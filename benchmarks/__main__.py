"""Print the tables of docs/performance.md: `python -m benchmarks peers|scaling [TOPIC...]`."""

import json
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.harness import Comparison, Measurement, measure, measure_command

TOPICS = ("flows", "similarity", "taxi", "ratings", "compactness")
SCALES = (1, 10, 100)

topics_argument = click.argument("topics", nargs=-1, type=click.Choice(TOPICS))


@click.group()
def main() -> None:
    """Each topic's module gives `comparisons()`, `CALLS`, `CHAPTER` and `chapter_input()`."""


@main.command()
@topics_argument
def peers(topics: tuple[str, ...]) -> None:
    """Our time beside each peer's, on the same input. Exits 1 if any answers disagree."""
    print("| Job | citybook | Memory | Peer | Peer's time | Ratio | Target | Agreement |")
    print("|---|--:|--:|---|--:|--:|---|---|")
    agreed = True
    for topic in topics or TOPICS:
        for row in import_module(f"benchmarks.{topic}").comparisons():
            print(f"| {' | '.join(_cells(row))} |", flush=True)
            agreed &= bool(row.agrees)
    sys.exit(0 if agreed else 1)


@main.command()
@topics_argument
def scaling(topics: tuple[str, ...]) -> None:
    """Each public function and each chapter at its default size, and at 10 and 100 times it."""
    print(f"| Call | {' | '.join(f'{scale}×' for scale in SCALES)} |\n|---|--:|--:|--:|")
    for topic in topics or TOPICS:
        module = import_module(f"benchmarks.{topic}")
        for name, job in module.CALLS.items():
            cells = (_cost(measure(job, scale, repeats=1)) for scale in SCALES)
            print(f"| `{topic}.{name}` | {' | '.join(cells)} |", flush=True)
        cells = (_chapter_cell(module, scale) for scale in SCALES)
        print(f"| `citybook run {module.CHAPTER}` | {' | '.join(cells)} |", flush=True)


def _chapter_cell(module, scale: int) -> str:
    with TemporaryDirectory() as folder:
        file = Path(folder, "parameters.yml")
        file.write_text(json.dumps(module.chapter_input(scale, Path(folder)), default=str))
        arguments = ["run", module.CHAPTER, "--params", file, "-o", Path(folder, "out")]
        return _cost(measure_command([sys.executable, "-m", "citybook", *arguments]))


def _cost(one: Measurement) -> str:
    return f"{_time(one.seconds)}, {one.megabytes:,.0f} MB"


def _cells(row: Comparison) -> list[str]:
    ours = row.ours
    ratio = row.speedup or (row.peer and row.peer.seconds / ours.seconds)
    targets = []
    if row.target_speedup and ratio:
        targets.append((f"{row.target_speedup:g}×", ratio >= row.target_speedup))
    if row.target_megabytes:
        targets.append((f"{row.target_megabytes:,.0f} MB", ours.megabytes < row.target_megabytes))
    if row.target_seconds:
        targets.append((f"{row.target_seconds:g} s", ours.seconds < row.target_seconds))
    return [
        row.job,
        _time(ours.seconds),
        f"{ours.megabytes:,.0f} MB",
        row.peer_name or "",
        _time(row.peer.seconds) if row.peer else "not installed" if row.peer_name else "",
        f"{ratio:,.{1 if ratio < 100 else 0}f}×" if ratio else "",
        ", ".join(target + ("" if met else " (missed)") for target, met in targets),
        row.agreement if row.agrees else f"DISAGREES: {row.agreement}",
    ]


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


if __name__ == "__main__":
    main()
