"""Reads the words in an image. This needs the ocr extra."""

import os
from importlib import resources
from typing import Any

from mcp_gateway.engine.documents.jobs import Block, Extract, Job, UnreadableFileError
from mcp_gateway.engine.documents.readers import image
from mcp_gateway.engine.documents.readers.pdf.geometry import Box, bands

# Each stage, and the word in the name of the model that comes with the library.
_STAGES = {"Det": "_det", "Cls": "_cls", "Rec": "_rec"}
_THREADS = 2


def read(job: Job) -> Extract:
    found = _engine()(image.redraw(job.data, job.limits).data)
    phrases = []
    for at, text in enumerate(found.txts or ()):
        corners = found.boxes[at]
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        phrases.append(Box(left, top, right, bottom, text))
    lines = (sorted(band, key=lambda each: each.left) for band in bands(phrases))
    return Extract([Block("\n".join(" | ".join(each.text for each in line) for line in lines))])


def _engine() -> Any:
    """Load the models. Only the job's own process may, since threads do not survive a fork."""
    # Or onnxruntime reports to its maker, and OpenCV reserves memory for every core.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENCV_FOR_THREADS_NUM=str(_THREADS))
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()
    settings: dict[str, object] = {"EngineConfig.onnxruntime.intra_op_num_threads": _THREADS}
    models = list((resources.files("rapidocr") / "models").iterdir())
    for stage, word in _STAGES.items():
        # Without a path, the library would download any model that it lacks.
        paths = [str(each) for each in models if word in each.name and each.name.endswith(".onnx")]
        if not paths:
            raise UnreadableFileError("the models of the ocr extra are missing")
        settings[f"{stage}.model_path"] = max(paths)
    return RapidOCR(params=settings)
