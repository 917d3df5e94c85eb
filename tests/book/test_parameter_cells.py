import nbformat
import papermill
import pytest

from citybook.parameters.declarations import write_values
from citybook.publish.pages import parameters_cell, read_book, read_notebook

CHAPTERS = [page for page in read_book().pages if page.declared and not page.is_rerun]


@pytest.mark.parametrize("page", CHAPTERS, ids=lambda page: page.name)
def test_papermills_help_shows_every_parameter(page, tmp_path):
    source = read_notebook(page.path)
    cell = write_values(parameters_cell(source).source, {"data": "year=2024/#1.csv"})
    cells = [nbformat.v4.new_code_cell(cell, metadata={"tags": ["parameters"]})]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=source.metadata), tmp_path / "n")
    shown = papermill.inspect_notebook((tmp_path / "n").rename(tmp_path / "n.ipynb"))
    assert list(shown) == list(page.declared)
    assert all(shown[name]["help"].startswith(one.meaning) for name, one in page.declared.items())
