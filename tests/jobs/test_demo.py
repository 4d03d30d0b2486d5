from making import read_csv


def test_demo_ends_at_a_checked_report_that_says_it_is_synthetic(cli, tmp_path):
    status, out, _ = cli("demo", "--out", tmp_path, "--minutes", 0.1)
    assert status == 0
    assert out.splitlines()[-1].endswith("report.html")
    assert "Synthetic demonstration mine" in (tmp_path / "report.html").read_text("utf-8")
    # However poor so short a training leaves the map, the check points find the generator's cover.
    covers = [
        row for row in read_csv(tmp_path / "criteria.csv") if row["criterion"] == "Vegetation cover"
    ]
    assert [(row["zone"], row["verdict"], row["basis"]) for row in covers[2:]] == [
        ("North dump", "pass", "checked"),
        ("East dump", "fail", "checked"),
    ]
