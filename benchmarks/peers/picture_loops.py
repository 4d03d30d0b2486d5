"""The tuned peer on other work than orthomosaics.

picture_loops.py photos MODEL FOLDER OUT     a map and an overlay for each
picture_loops.py video MODEL VIDEO OUT       an overlay video, each frame in one pass
picture_loops.py evaluate MODEL FOLDER OUT   scikit-learn's confusion matrix, from images/ and masks/
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from tuned import TILE, best_classes, corners, keep, open_queue

kind, (model, given, out) = sys.argv[1], map(Path, sys.argv[2:])
out.mkdir()
COLOURS = np.random.default_rng(0).integers(0, 256, (256, 1, 3), np.uint8)


def overlay(picture, classes):
    return cv2.addWeighted(picture, 0.55, cv2.applyColorMap(classes, COLOURS), 0.45, 0)


def mapped(files):
    queue = open_queue(model / "openvino.onnx", keep)
    for file in files:
        bgr = cv2.imread(str(file))
        classes = np.empty(bgr.shape[:2], np.uint8)
        for top, left in corners(classes.shape):
            tile = bgr[top : top + TILE, left : left + TILE, ::-1].transpose(2, 0, 1)
            queue.start_async([tile[None].copy()], (classes, (top, left)))
        queue.wait_all()
        yield file, bgr, classes


def photos():
    for file, bgr, classes in mapped(sorted(given.iterdir())):
        cv2.imwrite(str(out / f"{file.stem}.png"), classes)
        cv2.imwrite(str(out / file.name), overlay(bgr, classes), [cv2.IMWRITE_JPEG_QUALITY, 85])


def evaluate():
    from sklearn.metrics import confusion_matrix

    counts = 0
    for file, _, classes in mapped(sorted(given.glob("images/*"))):
        truth = cv2.imread(str(given / f"masks/{file.stem}.png"), cv2.IMREAD_GRAYSCALE)
        counts += confusion_matrix(truth.ravel(), classes.ravel(), labels=range(6))
    print(counts)


def video():
    import av

    ready = {}

    def done(logits, number, rgb):
        ready[number] = overlay(rgb, best_classes(logits))

    queue, written = open_queue(model / "frame.onnx", done), 0
    with av.open(str(given)) as source, av.open(str(out / "overlay.mp4"), "w") as target:
        stream = target.add_stream("h264", 30, {"preset": "ultrafast", "crf": "26"})
        stream.height, stream.width = 720, 1280

        def write_what_is_ready():
            nonlocal written
            while written in ready:
                frame = av.VideoFrame.from_ndarray(ready.pop(written), format="rgb24")
                target.mux(stream.encode(frame))
                written += 1

        for number, frame in enumerate(source.decode(video=0)):
            rgb = frame.to_ndarray(format="rgb24")
            queue.start_async([rgb.transpose(2, 0, 1)[None].copy()], (number, rgb))
            write_what_is_ready()
        queue.wait_all()
        write_what_is_ready()
        target.mux(stream.encode())


{"photos": photos, "evaluate": evaluate, "video": video}[kind]()
