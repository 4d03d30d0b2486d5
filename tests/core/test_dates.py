from pathlib import Path

import pytest

from greenup import InputError
from greenup.core.dates import AmbiguousDateError, date_in_path, typed_date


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
        "2024/flight 2024-06.tif": "2024-06",
        "2024-06-03/pit_2024.tif": "2024-06-03",
        "Monitoring 2023-2025/pit_2025-04-01.tif": "2025-04-01",
        "03-04-2024/pit_20240403.tif": "2024-04-03",
        "pit2024.tif": "2024",
        "aerial_1996.tif": "1996",
        "2000.tif": "2000",
        "GDA_2024.tif": "2024",
        "NAD83_2024.tif": "2024",
        "2024年5月.tif": "2024-05",
        "DJI_2024-05-14.tif": "2024-05-14",
        "DJI_20240112160106_2019_D.JPG": "2024-01-12",
        "ortho_20240514_201503.tif": "2024-05-14",
        "ortho 2024-05-14 2015.tif": "2024-05-14",
        "2025/result.tif": "2025",
        "2025-03-02/odm_orthophoto/odm_orthophoto.tif": "2025-03-02",
        "2025/pit/ortho_2048px.tif": None,
    }.items(),
)
def test_date_comes_from_the_file_or_its_folder(path, date):
    assert date_in_path(Path("/data", path)) == date


NUMBERS = """CGCS2000 cgcs_2000_39 GDA2020 GDA-2020 MGA2020_55 MGA2020_05 NAD83_2011 NAD83(2011)
    ITRF2014 NZTM2000 NZVD2016 JGD2011 EGM2008 SIRGAS2000 Xian1980 西安1980 1980西安坐标系 国家2000
    2000坐标系 1985国家高程 EPSG2056 EPSG_2019 1-2000 1比2000 1920x2016 2010px DJI_2019 IMG_2023
    DSCF2021""".split()  # noqa: SIM905


@pytest.mark.parametrize("number", NUMBERS)
def test_a_system_a_scale_a_size_or_a_counter_is_no_date(number):
    assert date_in_path(Path(f"/data/pit/ortho_{number}.tif")) is None
    assert date_in_path(Path(f"/data/2025/ortho_{number}.tif")) == "2025"
    assert date_in_path(Path(f"/data/{number}/ortho_2024.tif")) == "2024"
    assert date_in_path(Path(f"/data/pit/{number}_2024-05-14.tif")) == "2024-05-14"


@pytest.mark.parametrize(
    "path",
    [
        "2023/flight 2024-06.tif",
        "2024-05-14/pit_2024-05-20.tif",
        "pit_2023_2025.tif",
        "20240514_exported_20240601.tif",
        "2024-05-14_2025-05-14.tif",
        "Monitoring 2023-2025/ortho.tif",
        "Monitoring 2023-2025/2022.tif",
    ],
)
def test_two_dates_are_a_question(path):
    with pytest.raises(AmbiguousDateError, match="--date"):
        date_in_path(Path("/data", path))


@pytest.mark.parametrize("text", ["2000", "2000-05", "2024-05-14", "2024-05-14 20:15:03"])
def test_typed_date_is_kept(text):
    assert typed_date(text) == text[:10]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("03/04/2024", "either way round"), ("2024-02-30", "not a date"), ("spring", "not a date")],
)
def test_unclear_date_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        typed_date(text)
