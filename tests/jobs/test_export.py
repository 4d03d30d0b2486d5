import json

import geodeep
import numpy as np
import onnx
from making import blobs, picture_of, read_map, write_tiff

import greenup


def test_geodeep_makes_our_map_from_the_exported_file(model, tmp_path):
    ortho = write_tiff(tmp_path / "ortho.tif", picture_of(blobs((400, 520), 3)), tiled=True)
    exported = greenup.export(model, tmp_path / "model.onnx")
    greenup.predict(model, ortho, tmp_path / "map.tif")
    assert (
        np.mean(geodeep.segment(str(ortho), str(exported)) == read_map(tmp_path / "map.tif")) > 0.98
    )
    file = onnx.load(exported)
    onnx.checker.check_model(file, full_check=True)
    metadata = {entry.key: json.loads(entry.value) for entry in file.metadata_props}
    assert (file.ir_version, metadata["class_names"]) == (
        8,
        {"0": "plants", "1": "soil", "2": "water"},
    )
    assert "licence" in metadata["initial_weights"]
