"""The demo, and the tutorials that follow on from it."""

import re
import shlex
from pathlib import Path

import pytest
from making import read_csv

import greenup

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return greenup.demo(tmp_path_factory.mktemp("demo"), minutes=0.1).folder


def test_demo_ends_at_a_checked_report_that_says_it_is_synthetic(demo):
    assert "Synthetic demonstration mine" in (demo / "report.html").read_text("utf-8")
    # However poor so short a training leaves the map, the check points find the generator's cover.
    covers = [
        row for row in read_csv(demo / "criteria.csv") if row["criterion"] == "Vegetation cover"
    ]
    assert [(row["zone"], row["verdict"], row["basis"]) for row in covers[2:]] == [
        ("North dump", "pass", "checked"),
        ("East dump", "fail", "checked"),
    ]


@pytest.mark.parametrize("page", ["officers.md", "researchers.md"])
def test_tutorial_runs_as_written(cli, demo, monkeypatch, page):
    monkeypatch.chdir(demo)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert len(blocks) >= 3
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            status, _, err = cli(*shlex.split(line)[1:])
            assert status == 0, err
