import pytest
from making import TINY, blobs, picture_of, write_tiff

import greenup


@pytest.fixture
def truth():
    return blobs((420, 600), size=120)


@pytest.fixture
def flights(tmp_path, truth):
    """Seen from the second, the first shows other ground."""
    return [
        write_tiff(tmp_path / "2024-05-01.tif", picture_of(truth[::-1])),
        write_tiff(tmp_path / "2025-05-01.tif", picture_of(truth)),
    ]


@pytest.fixture
def studio(flights, tmp_path):
    recipe = TINY.changed({"data": {"crop_px": 128}})
    with greenup.studio(flights, tmp_path / "site", encoder="none", recipe=recipe) as served:
        yield served
