"""Turn validated parameters into what a chapter reads: named data sets become their files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from citybook.common.errors import InputError
from citybook.inputs.datasets import Dataset, datasets
from citybook.inputs.sources import InputFile, describe_files
from citybook.parameters.kinds import FILE_KINDS, LIST_KINDS, Kind
from citybook.parameters.validation import NONE


@dataclass(frozen=True)
class Resolved:
    """`values` feed the chapter; `stated` are the same for the record, less anything private."""

    values: dict[str, Any]
    stated: dict[str, Any]
    dataset: Dataset | None
    inputs: list[InputFile]


def resolve(given: Mapping[str, Any], kinds: Mapping[str, Kind], *, chapter: str) -> Resolved:
    """Let named data sets fill the parameters that were not given, and fetch their files."""
    named = datasets(chapter)
    if not given.get("data"):
        raise InputError('Parameter "data" needs a named data set, a file or a glob.')
    values = dict(given)
    stated = {name: _for_the_record(value, kinds[name]) for name, value in given.items()}
    inputs: list[InputFile] = []
    file_parameters = [name for name in given if kinds[name].name in FILE_KINDS and given[name]]
    # A companion that is named apart goes first, so that its columns win over those of `data`.
    for name in sorted(file_parameters, key=lambda name: name == "data"):
        choice = given[name][0] if kinds[name].name == "files" else given[name]
        if not (isinstance(choice, str) and choice in named):
            inputs += describe_files(given[name])
            continue
        dataset = named[choice]
        values[name] = None
        replaced = [other for other in file_parameters if other not in (name, "data")]
        for preset, value in dataset.open(name, replaced=replaced).items():
            if values[preset] is None:
                is_file = kinds[preset].name in FILE_KINDS
                values[preset] = value if is_file else kinds[preset].convert(preset, value)
                stated[preset] = dataset.name if is_file else values[preset]
        inputs += dataset.describe(name)
    for name, kind in kinds.items():
        if values[name] is None or (isinstance(values[name], str) and values[name] == NONE):
            values[name] = [] if kind.name in (*LIST_KINDS, "files") else None
            stated[name] = stated[name] or values[name]
    dataset_name = given["data"] if isinstance(given["data"], str) else ""
    return Resolved(values, stated, named.get(dataset_name), list(dict.fromkeys(inputs)))


def _for_the_record(value: Any, kind: Kind) -> Any:
    if isinstance(value, str) and value.startswith(("http://", "https://")):
        return urlsplit(value).hostname  # the rest of an address may hold a key
    if not value or kind.name not in FILE_KINDS:
        return value
    return [Path(item).name for item in value] if isinstance(value, list) else Path(value).name
