from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import files_in

from greenup.core.outputs import distinct_names, staged


def test_names_keep_only_as_much_path_as_they_need():
    inputs = ["x/a/odm/ortho.tif", "x/b/odm/ortho.tif", "x/c/solo.tif", "p.jpg", "p.png"]
    names = [name.as_posix() for name in distinct_names(list(map(Path, inputs)))]
    assert names == ["a/odm/ortho", "b/odm/ortho", "solo", "p_jpg", "p_png"]


@given(st.sets(st.from_regex(r"([abA]/){0,3}[xX]\.(tif|png)", fullmatch=True), min_size=1))
def test_names_differ_even_where_case_does_not_count(inputs):
    names = distinct_names([Path(text) for text in inputs])
    assert len({str(name).lower() for name in names}) == len(inputs)


def test_failure_leaves_earlier_results_and_nothing_else(tmp_path):
    def fail(folder):
        with staged(folder) as scratch:
            (scratch / "table.csv").write_text("new")
            raise KeyboardInterrupt

    (tmp_path / "table.csv").write_text("old")
    for folder in (tmp_path, tmp_path / "new/folder"):
        with pytest.raises(KeyboardInterrupt):
            fail(folder)
    assert list(tmp_path.iterdir()) == [tmp_path / "table.csv"]
    assert (tmp_path / "table.csv").read_text() == "old"


def test_success_keeps_the_users_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with staged(tmp_path) as scratch:
        (scratch / "table.csv").write_text("new")
    assert files_in(tmp_path) == ["notes.txt", "table.csv"]
