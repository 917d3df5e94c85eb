"""Replace an output folder's contents only on success, and never touch a user's own files.

A manifest in the folder lists what citybook wrote, with hashes. The swap itself runs in a
process of its own, which finishes even if the build is killed.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from citybook.common.errors import BuildError, InputError, listing
from citybook.inputs.sources import sha256

MANIFEST = ".citybook.json"
_LOCK, _INCOMING = ".citybook.lock", ".citybook-incoming"


@contextmanager
def replacing(output: Path, expected: Iterable[str]) -> Iterator[tuple[Path, Path]]:
    """Yield a fresh folder, which becomes the output if all goes well, and a scratch one.

    `expected` names files to come, so that a clash with the user's own is refused at once.
    """
    output = output.absolute()
    existing = next(folder for folder in (output, *output.parents) if folder.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, so it cannot hold the output.")
    _refuse_clashes(output, expected)
    with TemporaryDirectory(prefix="citybook-") as temporary:
        fresh, scratch = Path(temporary, "output"), Path(temporary, "scratch")
        fresh.mkdir()
        scratch.mkdir()
        yield fresh, scratch
        command = [sys.executable, "-P", "-m", __name__, str(fresh), str(output)]
        swap = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
        try:
            message = swap.communicate()[1].strip()
        finally:
            swap.wait()  # even after Ctrl-C, the fresh folder must outlive the swap
        if swap.returncode:
            raise (InputError if swap.returncode == 2 else BuildError)(message)
        if message:
            print(message, file=sys.stderr)


def _swap(fresh: Path, output: Path) -> list[Path]:
    """Move the fresh files in, and return where any edited ones were set aside."""
    from filelock import FileLock

    output.mkdir(parents=True, exist_ok=True)
    with FileLock(output / _LOCK):
        files = sorted(path for path in fresh.rglob("*") if path.is_file())
        new = {path.relative_to(fresh).as_posix(): sha256(path) for path in files}
        _refuse_clashes(output, new)
        old = _written_before(output)
        intact = {name for name, digest in old.items() if _has_hash(output / name, digest)}
        # Copying first puts every byte on the output's disk before anything is replaced.
        incoming = output / _INCOMING
        shutil.rmtree(incoming, ignore_errors=True)
        shutil.copytree(fresh, incoming)
        (incoming / MANIFEST).write_text(json.dumps({"files": new}, indent=1), encoding="utf-8")
        edited = [output / name for name in new if name not in intact and (output / name).exists()]
        set_aside = [path.rename(_unused_name(path)) for path in edited]
        for name in (*new, MANIFEST):
            (output / name).parent.mkdir(parents=True, exist_ok=True)
            (incoming / name).replace(output / name)
        for name in intact - new.keys():
            (output / name).unlink()
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):
                    (output / folder).rmdir()
        shutil.rmtree(incoming)
    return set_aside


def _written_before(output: Path) -> dict[str, str]:
    if not (output / MANIFEST).exists():
        return {}
    files: dict[str, str] = json.loads((output / MANIFEST).read_bytes())["files"]
    return {n: digest for n, digest in files.items() if ".." not in n and not Path(n).is_absolute()}


def _refuse_clashes(output: Path, names: Iterable[str]) -> None:
    ours = _written_before(output)
    if clashes := [name for name in names if name not in ours and (output / name).exists()]:
        raise InputError(
            f"{output} already holds {listing(clashes)}, which citybook did not write and will "
            "not replace. Move them, or choose another folder."
        )


def _has_hash(path: Path, digest: str) -> bool:
    return path.is_file() and sha256(path) == digest


def _unused_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


if __name__ == "__main__":
    try:
        for kept in _swap(Path(sys.argv[1]), Path(sys.argv[2])):
            print(f"An output that had been edited was kept as {kept}.", file=sys.stderr)
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
