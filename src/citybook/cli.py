"""The command line. Each command imports what it needs, so that `--help` is instant."""

import errno
import gc
import os
import signal
import sys
from pathlib import Path

import click

from citybook.common.errors import BuildError, InputError

_PATH = click.Path(path_type=Path)

_formats = click.option(
    "--to",
    "formats",
    default="html,pdf",
    show_default=True,
    metavar="FORMATS",
    callback=lambda _context, _option, value: value.split(","),
    help="Any of html, pdf, docx and epub, with commas between.",
)
_parameter_file = click.option(
    "--params", "parameter_file", type=_PATH, metavar="FILE", help="A YAML file of parameters."
)
_full = click.option("--full", is_flag=True, help="Give the whole chapter, teaching included.")
_output = click.option(
    "-o", "--output", type=_PATH, required=True, metavar="DIR", help="The folder to write to."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="citybook")
def commands() -> None:
    """Five Models of the City: build the book, or rerun a chapter on your own files."""


@commands.command()
@click.argument("page", required=False)
@_parameter_file
@_formats
@click.option("-o", "--output", type=_PATH, default="_build", show_default=True, metavar="DIR")
def build(page: str | None, parameter_file: Path | None, formats: list[str], output: Path) -> None:
    """Execute every chapter and build the book.

    With PAGE, build that page alone into DIR/preview, and leave the whole book as it was.
    """
    from citybook.publish.build import build

    for path in build(output, formats=formats, parameter_file=parameter_file, page=page):
        click.echo(path)


@commands.command()
@click.argument("chapter")
@click.option(
    "-p",
    "parameters",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter. `citybook params CHAPTER` lists them.",
)
@_parameter_file
@_formats
@_full
@_output
def run(
    chapter: str,
    parameters: list[tuple[str, str]],
    parameter_file: Path | None,
    formats: list[str],
    full: bool,
    output: Path,
) -> None:
    """Run one chapter and write a report that stands alone."""
    from citybook.publish.run import run

    run(
        chapter, dict(parameters), output, formats=formats, parameter_file=parameter_file, full=full
    )
    for name in formats:
        click.echo(output / f"report.{name}")


@commands.command()
@click.argument("chapter")
def params(chapter: str) -> None:
    """List a chapter's parameters and named data sets."""
    from citybook.inputs.datasets import datasets
    from citybook.publish.pages import find_chapter

    text = click.HelpFormatter(max_width=110)
    with text.section(f"Parameters of {chapter}"):
        text.write_dl(
            (name, f"{one.meaning} [{one.kind}; default: {one.default_text}]")
            for name, one in find_chapter(chapter).declared.items()
        )
    if named := datasets(chapter):
        with text.section("Named data sets"):
            text.write_dl(
                (name, f"{one.title} [{one.availability}]") for name, one in named.items()
            )
    click.echo(text.getvalue(), nl=False)


@commands.command()
@click.argument("file", type=_PATH)
@_formats
@click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
@_full
@_output
def batch(file: Path, formats: list[str], scheduler: str | None, full: bool, output: Path) -> None:
    """Write a report for each run in a YAML file, and an index."""
    from citybook.publish.batch import batch

    batch(file, output, formats=formats, scheduler=scheduler, full=full)
    click.echo(output / "index.html")


@commands.command()
@click.argument("folder", type=_PATH, metavar="DIR")
def init(folder: Path) -> None:
    """Copy the book's sources into a folder, to edit and build."""
    from citybook.publish.build import copy_book

    copy_book(folder)
    click.echo(f"Run `citybook build` in {folder} to build this copy.")


def main() -> None:
    """Exit 2 for bad input and 1 for any other failure, with a message and no traceback."""
    if sys.getfilesystemencoding() == "ascii":  # names of files and columns need UTF-8
        command = [sys.executable, "-P", "-m", "citybook", *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):  # the last two come from a closed terminal
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    gc.set_threshold(200_000)  # imports make many objects, and little garbage
    try:
        commands(windows_expand_args=False)  # a quoted glob is for citybook to expand
    except (InputError, BuildError) as error:
        click.echo(" ".join([f"Error: {error}", *getattr(error, "__notes__", [])]), err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        sys.exit(f"Error: The disk that holds {error.filename or 'temporary files'} is full.")
    finally:
        gc.freeze()  # spares the interpreter a last, slow collection


def _interrupt(number: int, _frame: object) -> None:
    """Clean up as after Ctrl-C, undisturbed by a second signal."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
