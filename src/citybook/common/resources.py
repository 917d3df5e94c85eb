"""Where the book's own files and the user's cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

BOOK_VARIABLE = "CITYBOOK_BOOK"
BOOK_FILES = ("_config.yml", "_toc.yml", "chapters", "data", "editions")


def shipped_book() -> Path:
    """The book inside the wheel, or at the top of the checkout in an editable install."""
    package = Path(__file__).resolve().parents[1]
    return package / "book" if (package / "book").is_dir() else package.parents[1]


def book_root() -> Path:
    """The book in use: `CITYBOOK_BOOK`, else a copy in the working directory, else our own."""
    if chosen := os.environ.get(BOOK_VARIABLE):
        return Path(chosen)
    here = Path.cwd()
    return here if all((here / name).exists() for name in BOOK_FILES) else shipped_book()


def cache_folder() -> Path:
    """The user's cache, which holds downloads and compiled code but never a result."""
    return user_cache_path("citybook")
