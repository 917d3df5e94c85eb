"""Read a YAML file of parameters."""

from pathlib import Path
from typing import Any

import yaml

from citybook.common.errors import InputError


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, so that `06075` and `NO` reach the validator as typed."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.YAMLError(
                    f'"{key.value}" is given twice (line {key.start_mark.line + 1})'
                )
        return super().construct_mapping(node, deep)


def read_mapping(path: Path) -> dict[str, Any]:
    """The file's top-level mapping."""
    try:
        content = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid UTF-8 YAML: {error}") from None
    return require_mapping(content, path.name)


def require_mapping(content: Any, where: str) -> dict[str, Any]:
    """Refuse anything but `name: value` lines; an empty section is an empty mapping."""
    if content is not None and not isinstance(content, dict):
        raise InputError(f'{where} should hold lines of the form "name: value".')
    return content or {}
