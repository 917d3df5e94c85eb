"""Parameter files that were written for format version 1 still open whole."""

from pathlib import Path

from citybook.parameters.files import read_mapping
from citybook.publish.pages import find_chapter, read_book

EDITION = Path(__file__).parent / "format-1/edition.yml"


def test_an_edition_sets_every_parameter_that_it_could():
    book, sections = read_book(EDITION), read_mapping(EDITION)
    for name in sections.keys() - {"seed"}:
        page = book.page(name)
        assert sections[name].keys() - {"notebook", "title"} <= page.values.keys()
        assert (page.values["seed"], Path(page.values["data"]).name) == (1000, "rows.csv")
        assert page.is_rerun or find_chapter(name, EDITION).values == page.values
    assert book.page("our-town").title == "Case study: our town"
