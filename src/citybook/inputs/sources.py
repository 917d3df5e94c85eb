"""Which files a parameter means, how their text is written, and their fingerprints."""

import glob
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from citybook.common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

type Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
type Source = Paths | pd.DataFrame

SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")


@dataclass(frozen=True)
class Dialect:
    """Settles what a file leaves ambiguous. Each field is the chapter parameter of that name.

    `decimal` is "point" or "comma", and `date_order` is "dmy", "mdy" or "ymd". `utc` says that
    times with no zone or offset are in UTC.
    """

    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    utc: bool | None = None


@dataclass(frozen=True)
class InputFile:
    """One file that a run read. Publisher and licence are known for named data sets."""

    name: str
    sha256: str
    publisher: str | None = None
    licence: str | None = None


def expand(paths: Paths) -> list[Path]:
    """The files that a path, a glob or a list of them means, each once, globs in name order."""
    if not isinstance(paths, str | os.PathLike):
        if not paths:
            raise InputError("The list of files is empty.")
        return list(dict.fromkeys(file for item in paths for file in expand(item)))
    path = Path(paths)
    if path.is_dir():
        raise InputError(f'"{path}" is a folder. Name its files, as in "{path.name}/*.csv".')
    if path.exists():
        return [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not (files := [match for match in matches if match.is_file()]):
        raise InputError(f'No file matches "{path}".')
    return files


def sha256(path: Path) -> str:
    """The file's hash, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_files(paths: Paths) -> list[InputFile]:
    """Fingerprint the files, with the other parts of any shapefile among them."""
    files = expand(paths)
    shapefiles = [file for file in files if file.suffix.lower() == ".shp"]
    parts = [file.with_suffix(suffix) for file in shapefiles for suffix in SHAPEFILE_PARTS]
    files += [part for part in parts if part.exists()]
    shared_folder = os.path.commonpath([file.absolute().parent for file in files])
    return [
        InputFile(file.absolute().relative_to(shared_folder).as_posix(), sha256(file))
        for file in files
    ]
