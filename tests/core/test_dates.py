from pathlib import Path

import pytest

from greenup import InputError
from greenup.core.dates import date_in_path, typed_date


@pytest.mark.parametrize(
    ("path", "date"),
    {
        "mar_20180601_ortho_resampled_1m.tif": "2018-06-01",
        "pit 2024.5.14.tif": "2024-05-14",
        "矿区2024年5月14日.tif": "2024-05-14",
        "14th May 2024.tif": "2024-05-14",
        "Sept-2024.tif": "2024-09",
        "25-12-2024.tif": "2024-12-25",
        "12-25-2024.tif": "2024-12-25",
        "site_2024_10cm.tif": "2024",
        "2023/flight 2024-06.tif": "2024-06",
        "2025/result.tif": "2025",
        "2025-03-02/odm_orthophoto/odm_orthophoto.tif": "2025-03-02",
        "2025/pit/ortho_2048px.tif": None,
    }.items(),
)
def test_date_comes_from_the_file_or_its_folder(path, date):
    assert date_in_path(Path("/data", path)) == date


@pytest.mark.parametrize(
    ("text", "cause"),
    [("03/04/2024", "either way round"), ("2024-02-30", "not a date"), ("spring", "not a date")],
)
def test_unclear_date_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        typed_date(text)
