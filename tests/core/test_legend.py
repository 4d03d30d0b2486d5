import pytest

from greenup import InputError
from greenup.core.legend import Legend, legend_of, read_legend

CLEAN = Legend({"植被": "#2E7D32", "bare ground": "#FFFFFF"}, ("#9B9B9B",))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.to_toml(),
        'IGNORE = "9b9b9b"\r\n\r\n[Classes]\r\n"植被" = [46, 125, 50]\r\n"bare ground " = "#fff"\r\n',
        '[classes]\n"植被" = "2e7d32"\n"bare ground" = "#FFFFFF"\nignore = ["#9B9B9B"]',
    ],
)
def test_typed_forms_give_the_same_legend(tmp_path, text, encoding):
    (tmp_path / "legend.toml").write_bytes(text.encode(encoding))
    assert read_legend(tmp_path / "legend.toml") == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a = "#000000"', r"no \[classes\]"),
        ('[classes]\na = "green"', "'green' is not a colour"),
        ('[classes]\na = "#111111"\nb = "#111111"', "used twice"),
        ('[classes]\nsoil = "#111111"\nSoil = "#222222"', "used twice"),
        ('ignor = []\n[classes]\na = "#111111"', "unknown key 'ignor'"),
        ("[classes]\na = #111111", "not valid TOML"),
        ("a = " + "[" * 100_000, "not valid TOML"),
    ],
    ids=range(7),
)
def test_faults_name_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "legend.toml").write_text(text)
    with pytest.raises(InputError, match=f"legend.toml.*{cause}"):
        read_legend(tmp_path / "legend.toml")


def test_made_up_colours_are_distinct_for_the_most_classes():
    assert len(set(legend_of(["ground", *map(str, range(253))]).classes.values())) == 254
