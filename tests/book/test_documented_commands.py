"""The commands and examples in the docs, run as a reader would type them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from citybook.common.resources import shipped_book
from citybook.publish.pages import find_chapter

ROOT = shipped_book()
MANUALS = ["README.md", "chapters/your-data.md"]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("chapters/*.md")]
LISTING = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(bash|python|yaml)\n(.*?)^```", re.M | re.S)


def commands(page):
    listings = LISTING.findall(page.read_text(encoding="utf-8"))
    script = "".join(text for _, language, text in listings if language == "bash")
    return [shlex.split(line, comments=True) for line in script.replace("\\\n", "").splitlines()]


def write_pairs(path, seed):
    random = np.random.default_rng(seed)
    place = random.uniform(0, 8, (15, 2))
    start, end = np.nonzero(1 - np.eye(len(place)))
    km = np.hypot(*(place[start] - place[end]).T)
    trips = random.poisson(60 * np.exp(-0.4 * km))
    pd.DataFrame({"from": start, "to": end, "trips": trips, "km": km}).to_csv(path, index=False)


@pytest.mark.slow
@pytest.mark.parametrize("manual", MANUALS)
def test_the_manuals_examples_run(manual, tmp_path):
    for seed, name in enumerate(["pairs.csv", "pairs-2025.csv", "pairs-2026.csv"]):
        write_pairs(tmp_path / name, seed)
    script = []
    for name, language, text in LISTING.findall((ROOT / manual).read_text(encoding="utf-8")):
        if language == "bash":
            # .ci/run itself runs make, venv and pip.
            script += [
                x for x in text.splitlines() if not re.match(r"make|pip|source|python -m", x)
            ]
        else:
            (tmp_path / (name or "example.py")).write_text(text, encoding="utf-8")
            script += ["python example.py"] if language == "python" else []
    assert any(line.startswith("citybook run") for line in script)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "-ec", "\n".join(script)], cwd=tmp_path, env=os.environ | path, check=True
    )


def test_every_documented_run_names_real_parameters():
    runs = [words for page in PAGES for words in commands(page) if words[:2] == ["citybook", "run"]]
    assert len({words[2] for words in runs}) == 5
    for words in runs:
        named = {words[index + 1] for index, word in enumerate(words) if word == "-p"}
        assert named <= find_chapter(words[2]).declared.keys(), words
