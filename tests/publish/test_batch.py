import re
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from citybook.publish.batch_index import IndexRow, write_index

OWN = "square,metres,lon,lat\nA,4,2.3,48.8\nB,5,2.4,48.9\n"


def test_the_index_names_no_other_file_and_no_folder(book):
    (book / "own-salaries.csv").write_text(OWN)
    (book / "runs.yml").write_text(
        "chapter: areas\nruns:\n  Near: {data: own-salary.csv}\n  Far: {data: zz}\n"
        "  Glob: {data: 'a b/*.csv'}\n  Folder: {data: chapters}"
    )
    assert 'mean "own-salaries.csv"' in book.cli("batch", "runs.yml", "-o", "out", status=2)
    for name in ("index.html", "summary.csv"):
        text = (book / "out" / name).read_text(encoding="utf-8")
        assert "own-salary.csv" in text and "*.csv" in text
        assert not any(word in text for word in ("salaries", "_toc", book.folder.parent.name))


def test_the_index_keeps_units_apart_and_shows_no_gap_as_zero(tmp_path):
    def row(name, unit, size, share):
        headlines = [
            {"name": "size", "label": f"Size ({unit})", "percent": False},
            {"name": "share", "label": "Share", "percent": True},
        ]
        return IndexRow(name, "areas", "report.html", {"size": size, "share": share}, headlines)

    rows = [row("A", "km", 1234, 0.255), row("B", "miles", 7, None)]
    write_index("Sizes", rows, tmp_path, tmp_path / "scratch")
    table = (tmp_path / "index.html").read_text(encoding="utf-8").partition("<thead>")[2]
    cells = re.findall(r">([^<>\n]+)(?:</a>)?</t[dh]>", table)
    assert cells == [
        *("Run", "Size (km)", "Share", "Size (miles)"),
        *("A", "1,234", "25.5%", "–"),
        *("B", "–", "–", "7"),
    ]
    chart = next(tmp_path.rglob("*.svg")).read_text(encoding="utf-8")
    assert chart.count(">no value<") == 3 and ">25.5%<" in chart


@pytest.mark.slow
def test_one_failure_does_not_stop_the_rest(book):
    (book / "own.csv").write_text(OWN)
    (book / "runs.yml").write_text(
        "title: Two <towns>\nchapter: areas\nruns:\n  Typo: {sead: 1}\n  2019: {}\n"
        "  ../Old town: {data: own.csv, name: square, side: metres}\n"
    )
    assert "1 of 3 runs failed" in book.cli("batch", "runs.yml", "-o", "out", status=2)
    summary = pd.read_csv(book / "out/summary.csv", dtype={"run": str}).set_index("run")
    assert summary["total_area"].dropna().to_dict() == {"2019": 14, "../Old town": 41}
    assert 'Did you mean "seed"' in summary.loc["Typo", "error"]
    index = (book / "out/index.html").read_text(encoding="utf-8")
    assert 'href="Old-town/report.html"' in index and "Two &lt;towns&gt;" in index
    assert ">41<" in index and (book / "out/Old-town/report.pdf").exists()
    assert ">Total area (m²)<" in index and ">Draw<" not in index and "<figure" in index

    good = book.files("out/Old-town")
    (book / "own.csv").write_text(OWN.replace(",5,", ",5000,"))
    book.cli("batch", "runs.yml", "--to", "html", "-o", "out", status=1)
    assert book.files("out/Old-town") == good


@pytest.mark.slow
def test_a_cluster_finishes_the_batch_when_a_worker_is_killed(book):
    from distributed import Client, LocalCluster

    (book / "runs.yml").write_text("chapter: areas\npause: 2\nruns: {a: {}, b: {}, c: {seed: 1}}")
    scheduler = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
    with scheduler, Client(scheduler) as client:
        address = scheduler.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        workers = [subprocess.Popen(command, cwd=book.folder) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            batch = book.start("batch", "runs.yml", "--scheduler", address, "-o", "cluster")
            while not psutil.Process(workers[0].pid).children() and batch.poll() is None:
                time.sleep(0.05)
            workers[0].kill()
            output = batch.communicate(timeout=300)[0]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert batch.returncode == 0, output
    book.cli("batch", "runs.yml", "-o", "local")
    assert book.files("cluster") == book.files("local")
