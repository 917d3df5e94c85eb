"""Replace an output folder's contents whole or not at all, and never touch a user's own files.

A manifest in the folder lists what citybook wrote, with hashes. The swap runs in a process of
its own, which outlives a build that is killed: it finishes the swap if that has been asked for,
and in any case removes the temporary folder.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from citybook.common.errors import BuildError, InputError, listing
from citybook.inputs.sources import sha256

MANIFEST = ".citybook.json"
_LOCK, _INCOMING, _OUTGOING = ".citybook.lock", ".citybook-incoming", ".citybook-outgoing"


@contextmanager
def replacing(output: Path, expected: Iterable[str]) -> Iterator[tuple[Path, Path]]:
    """Yield a fresh folder, which becomes the output if all goes well, and a scratch one.

    `expected` names files to come, so that a clash with the user's own is refused at once.
    """
    output = output.absolute()
    _require_writable(output)
    _refuse_clashes(output, expected)
    temporary = Path(mkdtemp(prefix="citybook-"))
    swap = subprocess.Popen(
        [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(temporary), str(output)],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    order = ""
    try:
        fresh, scratch = temporary / "output", temporary / "scratch"
        fresh.mkdir()
        scratch.mkdir()
        yield fresh, scratch
        order = "swap"
    finally:
        message = swap.communicate(order + "\n")[1].strip()
    if swap.returncode:
        raise (InputError if swap.returncode == 2 else BuildError)(message)
    if message:
        print(message, file=sys.stderr)


def _require_writable(output: Path) -> None:
    existing = next(folder for folder in (output, *output.parents) if os.path.lexists(folder))
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so it cannot hold the output.")
    try:
        TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {existing}: {error.strerror}. Choose another folder."
        ) from None


def _swap(fresh: Path, output: Path) -> list[Path]:
    """Move the fresh files in, and return where any edited ones were set aside."""
    files = sorted(path for path in fresh.rglob("*") if path.is_file())
    new = {path.relative_to(fresh).as_posix(): sha256(path) for path in files}
    _refuse_clashes(output, new)
    old = _written_before(output)
    intact = {n for n in old if (output / n).is_file() and sha256(output / n) in old[n]}
    edited = [output / name for name in new if name not in intact and (output / name).exists()]
    incoming, outgoing = output / _INCOMING, output / _OUTGOING
    for folder in (incoming, outgoing):
        shutil.rmtree(folder, ignore_errors=True)
    with ExitStack() as undo:

        def move(source: Path, target: Path) -> Path:
            for folder in reversed([parent for parent in target.parents if not parent.exists()]):
                folder.mkdir()
                undo.callback(folder.rmdir)
            source.rename(target)
            undo.callback(target.rename, source)
            return target

        # Copying first puts every byte on the output's disk before anything is replaced.
        undo.callback(shutil.rmtree, incoming, ignore_errors=True)
        for path in files:
            copy = incoming / path.relative_to(fresh)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        (incoming / MANIFEST).write_text(json.dumps({"files": new}, indent=1), encoding="utf-8")
        set_aside = [move(path, _unused_name(path)) for path in edited]
        for name in sorted(intact):
            move(output / name, outgoing / name)
        for name in new:
            move(incoming / name, output / name)
        (incoming / MANIFEST).replace(output / MANIFEST)
        undo.pop_all()
    for folder in (incoming, outgoing):
        shutil.rmtree(folder, ignore_errors=True)
    for name in intact - new.keys():
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):
                (output / folder).rmdir()
    return set_aside


def _written_before(output: Path) -> dict[str, set[str]]:
    """The hashes of citybook's files. After a power cut, some may be of an unfinished swap."""
    hashes: dict[str, set[str]] = {}
    for manifest in (output / MANIFEST, output / _INCOMING / MANIFEST):
        try:
            for name, digest in json.loads(manifest.read_bytes())["files"].items():
                if ".." not in name and not Path(name).is_absolute():
                    hashes.setdefault(name, set()).add(digest)
        except FileNotFoundError:
            pass
        except ValueError, LookupError, TypeError, AttributeError:
            if manifest.parent == output:
                raise InputError(
                    f"{manifest} is blank or damaged, so citybook cannot tell its own files from "
                    "yours. Choose another folder, or move this one away."
                ) from None
    return hashes


def _refuse_clashes(output: Path, names: Iterable[str]) -> None:
    ours, clashes = _written_before(output), []
    for name in names:
        folders = (folder.as_posix() for folder in Path(name).parents[:-1])
        clashes += [folder for folder in folders if (output / folder).is_file()]
        clashes += [name] if name not in ours and os.path.lexists(output / name) else []
    if clashes:
        raise InputError(
            f"{output} already holds {listing(dict.fromkeys(clashes))}, which citybook did not "
            "write and will not replace. Move them, or choose another folder."
        )


def _unused_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def _swap_when_told(temporary: Path, output: Path) -> int:
    from filelock import FileLock

    try:
        if sys.stdin.readline().strip():
            output.mkdir(parents=True, exist_ok=True)
            with FileLock(output / _LOCK):
                set_aside = _swap(temporary / "output", output)
            for kept in set_aside:
                print(f"An output that had been edited was kept as {kept}.", file=sys.stderr)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        what, advice = output, ""
        if isinstance(error, PermissionError) and error.filename:
            what, advice = error.filename, " If it is open in another program, close it."
        print(
            f"Cannot replace {what}: {error.strerror}.{advice} The folder is as it was.",
            file=sys.stderr,
        )
        return 1
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(_swap_when_told(Path(sys.argv[1]), Path(sys.argv[2])))
