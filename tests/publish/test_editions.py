import re
import subprocess
import zipfile

import pytest
from pypdf import PdfReader


def test_without_quarto_the_message_says_how_to_get_it(book):
    assert "quarto.org" in book.cli("build", "--to", "docx", status=2, PATH="")


def test_init_copies_the_book_and_replaces_nothing(book):
    book.cli("init", "copy")
    assert (book / "copy/chapters/flows.md").exists() and (book / "copy/_toc.yml").exists()
    assert "already holds" in book.cli("init", "copy", status=2)


@pytest.mark.slow
def test_a_chapter_added_to_a_copy_is_built_with_it(book):
    source = (book / "chapters/areas.md").read_text(encoding="utf-8")
    source = source.replace('begin("areas"', 'begin("mine"')
    source = source.replace('= "squares"', '= "data/squares/squares.csv"')
    source = source.replace("p.name", "'square'").replace("p.side", "'metres'")
    (book / "chapters/mine.md").write_text(source, encoding="utf-8")
    book.edit("_toc.yml", "chapters/again", "chapters/again\n      - file: chapters/mine")
    book.cli("build")
    assert not any(bytes(book.folder) in content for content in book.files("_build").values())
    assert "Figure 3.1" in (book / "_build/html/mine.html").read_text("utf-8")


@pytest.mark.slow
def test_word_epub_and_plain_quarto_number_and_link_everything(book, quarto):
    book.cli("build", "--to", "docx,epub")
    with zipfile.ZipFile(book / "_build/citybook.docx") as word:
        xml = word.read("word/document.xml").decode()
        assert any(name.endswith(".png") for name in word.namelist())
    anchors = set(re.findall(r'w:anchor="([^"]+)"', xml))
    assert "fig-again-areas" in anchors
    assert anchors <= set(re.findall(r'<w:bookmarkStart [^>]*w:name="([^"]+)"', xml))
    with zipfile.ZipFile(book / "_build/citybook.epub") as epub:
        xhtml = "".join(epub.read(n).decode() for n in epub.namelist() if n.endswith(".xhtml"))
    assert set(re.findall(r'href="[^"#:]*#([^"]+)"', xhtml)) <= set(
        re.findall(r'id="([^"]+)"', xhtml)
    )
    subprocess.run([quarto, "render"], cwd=book / "_build/print", check=True)
    pdf = "".join(
        p.extract_text() for p in PdfReader(book / "_build/print/_book/citybook.pdf").pages
    )
    for text in (xml, xhtml, pdf):
        assert "seeFigure2.1,Table2.1andEquation" in re.sub(r"<[^>]+>|\s", "", text)
