import errno
import io
import json
import re
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from citybook import InputError
from citybook.publish import output as swapping
from citybook.publish.output import MANIFEST, replacing


def write(output, files):
    with replacing(output, []) as (fresh, _):
        for name, text in files.items():
            (fresh / name).parent.mkdir(exist_ok=True)
            (fresh / name).write_text(text)


def contents(folder):
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_only_what_citybook_wrote_is_replaced_or_removed(tmp_path):
    write(tmp_path, {"report.html": "1", "tables/old.csv": "1", "maps/old.gpkg": "1"})
    (tmp_path / "tables/mine.csv").write_text("mine")
    write(tmp_path, {"report.html": "2"})
    assert contents(tmp_path) == {"report.html": "2", "tables/mine.csv": "mine"}
    assert not (tmp_path / "maps").exists()


def test_an_edited_output_is_kept(tmp_path):
    write(tmp_path, {"notebook.ipynb": "1", "old.csv": "1"})
    for name in ("notebook.ipynb", "old.csv"):
        (tmp_path / name).write_text("edited")
    write(tmp_path, {"notebook.ipynb": "2"})
    kept = {"notebook.edited-1.ipynb": "edited", "old.csv": "edited"}
    assert contents(tmp_path) == {"notebook.ipynb": "2"} | kept


def test_a_users_file_of_the_same_name_is_never_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        write(tmp_path, {"a.csv": "1", "report.html": "1"})
    assert contents(tmp_path) == {"report.html": "mine"}


def test_a_failure_changes_nothing(tmp_path):
    write(tmp_path, {"report.html": "1"})
    with pytest.raises(ZeroDivisionError), replacing(tmp_path, []) as (fresh, _):
        (fresh / "report.html").write_text(str(1 / 0))
    assert contents(tmp_path) == {"report.html": "1"}


def test_a_folder_of_the_first_format_is_replaced_whole(tmp_path):
    shutil.copytree(Path(__file__).parent / "format-1", tmp_path, dirs_exist_ok=True)
    write(tmp_path, {"results.json": "2", "tables/new.csv": "2"})
    assert contents(tmp_path) == {"results.json": "2", "tables/new.csv": "2"}


def test_a_file_where_a_folder_must_go_changes_nothing(tmp_path):
    write(tmp_path, {"report.html": "1"})
    (tmp_path / "tables").write_text("mine")
    with pytest.raises(InputError, match='holds "tables"'):
        write(tmp_path, {"report.html": "2", "tables/a.csv": "2"})
    assert contents(tmp_path) == {"report.html": "1", "tables": "mine"}


def everything(folder):
    return {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("owner", "step", "calls", "error", "message"),
    [
        (Path, "rename", 7, PermissionError(errno.EACCES, "Denied", "a.csv"), "a.csv.*close it"),
        (Path, "replace", 1, OSError(errno.EIO, "Input/output error"), "Input/output"),
        (shutil, "copyfile", 3, OSError(errno.ENOSPC, "No space left"), "No space left"),
    ],
)
def test_a_swap_that_fails_at_any_step_is_undone(
    tmp_path, monkeypatch, capsys, owner, step, calls, error, message
):
    out, new = tmp_path / "out", {"edited.txt": "2", "maps/b.gpkg": "2", "tables/a.csv": "2"}
    write(out, {"edited.txt": "1", "old/c.csv": "1", "tables/a.csv": "1", "z.html": "1"})
    (out / "edited.txt").write_text("mine")
    before, real = everything(out), getattr(owner, step)
    for failing in range(calls):
        for name, text in new.items():
            (tmp_path / "work/output" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "work/output" / name).write_text(text)
        outcomes = iter([None] * failing + [error])

        def faulty(*arguments, outcomes=outcomes):
            if outcome := next(outcomes, None):
                raise outcome
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(owner, step, faulty)
            patch.setattr("sys.stdin", io.StringIO("swap"))
            assert swapping._swap_when_told(tmp_path / "work", out) == 1
        assert re.search(message, capsys.readouterr().err)
        assert everything(out) == before and not (tmp_path / "work").exists()
    write(out, new)
    assert contents(out) == new | {"edited.edited-1.txt": "mine"}


def test_a_swap_that_was_cut_short_is_finished_by_the_next_run(tmp_path):
    write(tmp_path, {"report.html": "1", "a.csv": "1"})
    (tmp_path / ".citybook-incoming").mkdir()
    (tmp_path / MANIFEST).rename(tmp_path / ".citybook-incoming" / MANIFEST)
    write(tmp_path, {"report.html": "2"})
    assert contents(tmp_path) == {"report.html": "2"}


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"files": 1}'])
def test_a_damaged_manifest_is_named_before_the_run(tmp_path, text):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(InputError, match="blank or damaged"), replacing(tmp_path, []):
        pytest.fail("the run started")


def test_an_unwritable_folder_is_named_before_the_run(tmp_path, monkeypatch):
    def refuse(dir):  # a real refusal would not stop the root user
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(swapping, "TemporaryFile", refuse)
    with pytest.raises(InputError, match="Permission denied"), replacing(tmp_path / "a/b", []):
        pytest.fail("the run started")


def descendants_when(process, word):
    """All of the process's descendants, as soon as one has this word in its command."""
    while process.poll() is None:
        try:
            found = psutil.Process(process.pid).children(recursive=True)
            if any(word in " ".join(child.cmdline()) for child in found):
                return found
        except psutil.Error:
            pass
        time.sleep(0.005)
    raise AssertionError(f"{word} never started: {process.communicate()[0]}")


def assert_all_end(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_running, processes)):
        assert time.monotonic() < deadline, "a process outlived the build"
        time.sleep(0.1)


@pytest.mark.slow
def test_killing_a_build_at_any_stage_leaves_a_whole_book_and_no_kernel(book, tmp_path):
    (tmp_path / "temporary").mkdir()
    book.cli("build")
    good = book.files("_build")
    (book / "slow.yml").write_text("pause: 600\nseed: 5")
    (book / "other.yml").write_text("seed: 5")
    for edition, stage, wait, how in [
        ("slow.yml", "publish.kernel", 0, signal.SIGKILL),
        ("slow.yml", "publish.kernel", 6, signal.SIGKILL),
        ("slow.yml", "publish.kernel", 6, signal.SIGINT),
        ("slow.yml", "publish.kernel", 0, signal.SIGTERM),
        ("slow.yml", "publish.kernel", 6, signal.SIGHUP),
        ("other.yml", "jupyter_book", 0, signal.SIGKILL),
    ]:
        build = book.start("build", "--params", edition, TMPDIR=str(tmp_path / "temporary"))
        children = descendants_when(build, stage)
        time.sleep(wait)
        children += psutil.Process(build.pid).children(recursive=True)
        build.send_signal(how)
        build.communicate(timeout=60)
        assert_all_end(children)
        assert book.files("_build") == good
        assert not list((tmp_path / "temporary").glob("*/output")), how

    # Killed while the files are being swapped, it leaves the whole of the new book.
    build = book.start("build", "--params", "other.yml")
    children = descendants_when(build, "publish.output")
    while not (book / "_build/.citybook-incoming").exists() and build.poll() is None:
        time.sleep(0.001)
    build.kill()
    build.communicate()
    assert_all_end(children)
    swapped = book.files("_build")
    book.cli("build", "--params", "other.yml", "-o", "whole")
    assert swapped == book.files("whole") != good


@pytest.mark.slow
def test_runs_at_once_do_not_disturb_each_other(book):
    targets = [("1", "one"), ("2", "two"), ("1", "shared"), ("2", "shared")]
    runs = [book.start("run", "areas", "-p", "seed", seed, "-o", out) for seed, out in targets]
    for run in runs:
        output = run.communicate()[0]
        assert run.returncode == 0, output
    assert json.loads(book.files("two")["results.json"])["parameters"]["seed"] == 2
    assert book.files("shared") in (book.files("one"), book.files("two"))
