import hashlib

import pytest

from citybook import InputError
from citybook.inputs.datasets import DataFile, datasets

CONTENT = b"a,b\n1,2\n"


@pytest.fixture
def fetch(serve, tmp_path, monkeypatch):
    """Fetch a file from a server that gives these answers in turn. `asked` lists the requests."""
    monkeypatch.setenv("CITYBOOK_DATA", str(tmp_path))
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    def fetch_it(*answers):
        address, fetch_it.asked = serve(lambda _: answers[len(fetch_it.asked) - 1])
        digest = hashlib.sha256(CONTENT).hexdigest()
        return DataFile("set/a.csv", "Us", "MIT", f"{address}/a", digest).fetch()

    return fetch_it


def test_a_download_is_checked_and_kept(fetch, tmp_path):
    assert fetch(CONTENT).read_bytes() == CONTENT
    assert (fetch(), fetch.asked) == (tmp_path / "set/a.csv", [])
    (tmp_path / "set/a.csv").write_text("changed")
    with pytest.raises(InputError, match="not the published file"):
        fetch(CONTENT)


def test_a_busy_server_and_a_cut_off_reply_are_tried_again(fetch):
    cut_off = (200, {"Content-Length": str(len(CONTENT))}, CONTENT[:3])
    assert fetch((429, {}, b""), cut_off, CONTENT).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "404 Not Found"),
        ((503, {}, b""), "503 Service Unavailable"),
        (b"x", "hash was wrong"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(fetch, tmp_path, answer, cause):
    with pytest.raises(InputError, match=rf"127\.0\.0\.1.*{cause}.*Save that file as .*a\.csv"):
        fetch(*[answer] * 3)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_data_set_needs_no_question(tmp_path, monkeypatch):
    (tmp_path / "data/old").mkdir(parents=True)
    (tmp_path / "data/old/dataset.yml").write_text("{chapter: flows, title: A, description: B}")
    monkeypatch.setenv("CITYBOOK_BOOK", str(tmp_path))
    assert datasets()["old"].question is None
