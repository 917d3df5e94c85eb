from unittest.mock import Mock

import pytest

from citybook import InputError, cli
from citybook.parameters.declarations import declared_kinds, read_declarations, write_values
from citybook.parameters.kinds import Kind
from citybook.parameters.resolution import resolve
from citybook.publish.pages import find_chapter, read_book


@pytest.fixture(autouse=True)
def inside_the_book(book, monkeypatch):
    monkeypatch.chdir(book.folder)


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        ("text", "06075", "06075"),
        ("boolean", "false", False),
        ("integer[0, 22]", "14", 14),
        ("integer[0]", "2_000", 2000),
        ("number[0]", "1e-3", 0.001),
        ("columns", "total up, total_down", ["total up", "total_down"]),
        ("columns", ["a,b", "c"], ["a,b", "c"]),
        ("point", "-73.99,40.75", [-73.99, 40.75]),
        ("date", "2019-01-31", "2019-01-31"),
        ("choice[zero, unobserved]", "Zero", "zero"),
    ],
)
def test_a_typed_value_takes_its_declared_type(kind, typed, value):
    assert Kind.parse(kind).convert("a", typed) == value


@pytest.mark.parametrize(
    ("kind", "typed", "message"),
    [
        ("integer[0]", "-1", "at least 0"),
        ("integer[1, 22]", "23", "at most 22"),
        ("integer", "1.5", "whole number"),
        ("number", "nan", "a number"),
        ("boolean", "maybe", "true or false"),
        ("point", "34,-118", "longitude first"),
        ("date", "01/02/2019", "2019-01-31"),
        ("timezone", "America/NewYork", "America/New_York"),
        ("encoding", "klingon", "cp1252"),
    ],
)
def test_a_wrong_value_says_what_is_right(kind, typed, message):
    with pytest.raises(ValueError, match=message):
        Kind.parse(kind).convert("a", typed)


@pytest.mark.parametrize("text", ['a "b" \\ c', "x  # y", "'); import os #", "é\u2028\n1", "😀"])
def test_any_text_survives_the_parameters_cell(text):
    cell = write_values(
        'a: "text" = None  # One.\nb: "texts" = None  # Two.', {"a": text, "b": [text]}
    )
    assert [one.default for one in read_declarations(cell).values()] == [text, [text]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["areas", "-p", "sead", "1"], 'Did you mean "seed"'),
        (["areas", "-p", "seed", "many"], '"seed" cannot be "many"'),
        (["areas", "-p", "data", "square"], 'Did you mean "squares"'),
        (["areas", "-p", "data", "none-*.csv"], "No file matches"),
        (["areas", "-p", "data", "data"], "is a folder"),
        (["areas", "--to", "pfd"], 'Did you mean "pdf"'),
        (["areas", "--params", "absent.yml"], "No such file"),
        (["aeras"], 'Did you mean "areas"'),
    ],
)
def test_a_mistake_is_refused_before_a_kernel_starts(book, arguments, message):
    output = book.cli("run", *arguments, "-o", "out", status=2)
    assert message in output
    assert "Traceback" not in output and "running" not in output
    assert not (book / "out").exists()


def test_an_ascii_locale_keeps_what_was_typed(book):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = book.cli("run", "areas", "-p", "данные", "1", "-o", "out", status=2, **locale)
    assert 'no parameter "данные"' in output


def test_params_lists_types_defaults_and_data_sets(book):
    output = " ".join(book.cli("params", "areas").split())
    assert "seed Seeds every random draw. [integer, 0 or more; default: 0]" in output
    assert "squares Three made-up squares [bundled]" in output


def test_a_file_keeps_text_as_typed_and_paths_relative_to_itself(book):
    (book / "data/squares/mine.yml").write_text(
        "data: squares.csv\nname: 06075\nside: NO\ntiles:\n"
    )
    values = find_chapter("areas", book / "data/squares/mine.yml").values
    assert values["data"] == str(book / "data/squares/squares.csv")
    assert (values["name"], values["side"], values.get("tiles")) == ("06075", "NO", None)


def test_a_book_file_sets_pages_and_can_add_one(book):
    (book / "mine.yml").write_text("seed: 7\nagain: {seed: 8}\nthird: {notebook: areas}\n")
    pages = [page for page in read_book(book / "mine.yml").pages if page.declared]
    assert {page.name: page.values["seed"] for page in pages} == {
        "areas": 7,
        "again": 8,
        "third": 7,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [("aeras: {seed: 1}", '"areas"'), ("seed: 1\nseed: 2", "twice"), ("- a", "name: value")],
)
def test_a_wrong_book_file_is_refused(book, text, message):
    (book / "mine.yml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_book(book / "mine.yml")


def test_a_users_data_inherits_nothing_from_the_default(book):
    def resolved(**parameters):
        page = find_chapter("areas").given(parameters, book.folder)
        kinds = {name: one.kind for name, one in page.declared.items()}
        return resolve(dict.fromkeys(kinds) | page.values, kinds, chapter="areas")

    assert resolved().values["side"] == "metres"
    assert resolved(side="none").values["side"] is None
    own = resolved(data="data/squares/squares.csv")
    assert own.values["side"] is None and own.dataset is None
    assert own.stated["data"] == "squares.csv"


@pytest.mark.parametrize(
    "line", ['a: "number[-1, 0.5]" = 0  # A share.', 'a: "number" = 0  # A share. From -1 to 0.5.']
)
def test_limits_stand_in_the_annotation_or_close_the_comment(line):
    written = write_values(line, {"a": 0.25})
    declared = read_declarations(written)["a"]
    assert declared.kind == declared_kinds(written)["a"] == Kind("number", ("-1", "0.5"))
    assert (declared.default, declared.meaning) == (0.25, "A share.")


def test_a_quoted_glob_reaches_the_command_on_windows_too(monkeypatch):
    options = {}
    monkeypatch.setattr(cli, "commands", lambda **given: options.update(given))
    monkeypatch.setattr(cli, "signal", Mock())
    monkeypatch.setattr(cli, "gc", Mock())
    cli.main()
    assert options["windows_expand_args"] is False
