"""Small models and pictures for the tests of feeds."""

import numpy as np
import onnx
from PIL import Image, ImageDraw

import workbench as wb


def proto(text, metadata=None, **weights):
    made = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]>\n{text}')
    made.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in weights.items())
    onnx.helper.set_model_props(made, metadata or {})
    return made


def model(text, metadata=None, **weights):
    return wb.load(proto(text, metadata, **weights))


def identity(takes, metadata=None):
    return proto(f"g ({takes} x) => ({takes} y) {{ y = Identity(x) }}", metadata)


def fed(takes, feed, metadata=None):
    """What an input of this type and shape gets. The model is opened from a file in the present folder."""
    onnx.save(identity(takes, metadata), "model.onnx")
    return wb.Session(wb.load("model.onnx")).run("y", {"x": feed})


def photo(width=331, height=250):
    """An orange on a table under a sky, with an edge or a slope nearly everywhere."""
    y, x = np.mgrid[:height, :width]
    picture = Image.fromarray(np.stack([x * 255 // width, y * 255 // height, (x * y) % 256], -1).astype(np.uint8))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, height * 2 // 3, width, height), fill=(110, 70, 30))
    draw.ellipse((width // 3, height // 3, width * 2 // 3, height * 4 // 5), fill=(250, 140, 10))
    return picture
