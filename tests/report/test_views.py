"""One notebook gives a report, the whole chapter, and the chapter in the book."""

from pathlib import Path

import pytest


@pytest.fixture
def areas(run_chapter, monkeypatch):
    monkeypatch.setenv("CITYBOOK_BOOK", str(Path(__file__).parents[1] / "publish" / "book"))
    return lambda **options: run_chapter("areas", **options)


def test_a_report_opens_with_the_answer_and_runs_no_teaching(areas):
    report = areas()
    parts = [
        "How large are these 3 squares?",
        "Findings",
        "Figure 1",
        "Table 1",
        "How far to trust this",
        "What was left out or assumed",
        "Every corner is taken to be square.",
        "The data",
        "multiplied by itself",
    ]
    places = [report.text.index(part) for part in parts]
    assert places == sorted(places)
    assert not any(text in report.text for text in ("A square of side", "By hand", "Exercises"))
    assert "Three threes" not in (report.folder / "notebook.ipynb").read_text(encoding="utf-8")


def test_the_full_report_is_the_chapter_without_its_exercises(areas):
    text = areas(full=True).text
    assert "A square of side" in text and "Three threes are 9" in text
    assert "Exercises" not in text and "multiplied by itself" not in text
