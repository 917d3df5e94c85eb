"""`citybook init`: a copy of the book's sources to edit."""

import shutil
from pathlib import Path

from citybook.common.errors import InputError, listing
from citybook.common.resources import BOOK_FILES, shipped_book


def copy_book(folder: Path) -> None:
    """Copy the chapters, data and settings into `folder`, replacing nothing."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder.")
    if clashes := [name for name in BOOK_FILES if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {listing(clashes)}. Choose another folder.")
    book = shipped_book()
    for path in (path for name in BOOK_FILES for path in (book / name, *(book / name).rglob("*"))):
        if path.is_file() and "__pycache__" not in path.parts:
            target = folder / path.relative_to(book)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)  # not its permissions: an installation may be read-only
