"""Named data sets. Each is a folder under `data/` with a `dataset.yml` that describes it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from citybook.common.errors import InputError
from citybook.common.resources import book_root, cache_folder
from citybook.inputs.sources import InputFile, sha256

DATA_VARIABLE = "CITYBOOK_DATA"


@dataclass(frozen=True)
class DataFile:
    """A file of a data set: bundled under `data/`, or downloaded from `url` and checked."""

    path: str
    publisher: str
    licence: str
    url: str | None = None
    sha256: str | None = None

    def fetch(self) -> Path:
        """The file on this machine, downloaded if need be."""
        if self.url is None:
            return book_root() / "data" / self.path
        target = Path(os.environ.get(DATA_VARIABLE) or cache_folder() / "data") / self.path
        if not target.exists():
            self._download(self.url, target)
        elif sha256(target) != self.sha256:
            raise InputError(
                f"{target} is not the published file: its SHA-256 should be {self.sha256}. "
                "Move it away, and it will be downloaded again."
            )
        return target

    def _download(self, url: str, target: Path) -> None:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        registry, urls = {target.name: f"sha256:{self.sha256}"}, {target.name: url}
        try:
            pooch.Pooch(target.parent, "", registry, urls, retry_if_failed=2).fetch(target.name)
        except (OSError, ValueError) as error:
            cause = "its hash was wrong" if "SHA256" in str(error) else type(error).__name__
            if (reply := getattr(error, "response", None)) is not None:
                cause = f"the server answered {reply.status_code} {reply.reason}"
            raise InputError(
                f"Could not download {url} ({cause}). Save that file as {target}, "
                f"or set {DATA_VARIABLE} to a folder that holds {self.path}."
            ) from None


@dataclass(frozen=True)
class Dataset:
    """The contents of a `dataset.yml`, whose fields docs/writing-a-chapter.md describes."""

    name: str
    chapter: str
    title: str
    description: str
    question: str | None = None
    files: list[DataFile] = field(default_factory=list)
    sources: dict[str, str | list[str]] = field(default_factory=dict)
    converter: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    companions: dict[str, list[str]] = field(default_factory=dict)
    published: list[dict[str, Any]] = field(default_factory=list)

    @property
    def availability(self) -> str:
        """Whether it needs the network, in words."""
        if any(file.url for file in self.files):
            return "downloaded on first use"
        return "bundled" if self.files else "simulated"

    def supplies(self, parameter: str) -> bool:
        """Whether its name is a valid value of this file parameter."""
        return parameter == "data" or parameter in self.companions

    def open(self, parameter: str = "data", *, replaced: Iterable[str] = ()) -> dict[str, Any]:
        """The parameter values that come with it: paths or frames, columns and labels.

        Named as `data` it gives all of them, less those that describe a companion file which the
        user has `replaced`. Named as a companion, it gives that file and its columns alone.
        """
        paths = {file.path: file.fetch() for file in self.files}
        values: dict[str, Any] = dict(self.parameters)
        for name, source in self.sources.items():
            values[name] = paths[source] if isinstance(source, str) else [paths[s] for s in source]
        if self.converter:
            values |= resolve_name(self.converter)({path.name: path for path in paths.values()})
        if parameter != "data":
            return {name: values[name] for name in (parameter, *self.companions[parameter])}
        stale = {column for name in replaced for column in self.companions.get(name, [])}
        return {name: value for name, value in values.items() if name not in stale}

    def describe(self, parameter: str = "data") -> list[InputFile]:
        """Fingerprints of the files behind one parameter; `data` stands for them all."""
        source = None if parameter == "data" else self.sources.get(parameter)
        stem = Path(source).stem if isinstance(source, str) else None
        return [
            InputFile(file.path, file.sha256 or sha256(file.fetch()), file.publisher, file.licence)
            for file in self.files
            if stem in (None, Path(file.path).stem)
        ]


def datasets(chapter: str | None = None) -> dict[str, Dataset]:
    """The book's named data sets, or those of one chapter."""
    found = _read_catalogue(book_root() / "data")
    return {dataset.name: dataset for dataset in found if chapter in (None, dataset.chapter)}


@cache
def _read_catalogue(folder: Path) -> list[Dataset]:
    catalogue = []
    for path in sorted(folder.glob("*/dataset.yml")):
        fields = yaml.safe_load(path.read_bytes())
        fields["files"] = [DataFile(**file) for file in fields.get("files", [])]
        catalogue.append(Dataset(name=path.parent.name, **fields))
    return catalogue
