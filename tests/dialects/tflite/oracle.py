"""LiteRT's answers: asked for, or as `make record` wrote them down. Each case runs twice, as some have state."""

import base64
import gzip
import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.dialects.tflite.cases import CASES, drawn

RECORD = Path(__file__).with_name("recorded.json.gz")
SEEDS = 2
RUNS = 2


def interpreter(model, kernels="BUILTIN_REF"):
    litert = pytest.importorskip("ai_edge_litert.interpreter", reason="needs LiteRT: pip install -e '.[oracle]'")
    made = litert.Interpreter(model_content=model, experimental_op_resolver_type=litert.OpResolverType[kernels])
    made.allocate_tensors()
    return made


def answers(model, feeds, kernels="BUILTIN_REF"):
    """The outputs of each run, one after the other. `feeds` are in the order of the inputs."""
    running, found = interpreter(model, kernels), []
    for _ in range(RUNS):
        for detail, value in zip(running.get_input_details(), feeds, strict=True):
            running.set_tensor(detail["index"], value)
        running.invoke()
        found += [running.get_tensor(detail["index"]) for detail in running.get_output_details()]
    return found


def asked(name, seed):
    model = drawn(name, seed)
    feeds = list(model.feeds.values())
    return model.bytes(), feeds, answers(model.bytes(), feeds, model.kernels)


def as_text(array):
    file = io.BytesIO()
    np.save(file, array)
    return base64.b64encode(file.getvalue()).decode()


def as_array(text):
    return np.load(io.BytesIO(base64.b64decode(text)))


def record():
    cases = {name: [asked(name, seed) for seed in range(SEEDS)] for name in CASES}
    texts = {
        name: [
            [base64.b64encode(model).decode(), *([*map(as_text, part)] for part in parts)] for model, *parts in draws
        ]
        for name, draws in cases.items()
    }
    RECORD.write_bytes(gzip.compress(json.dumps(texts).encode(), mtime=0))


@cache
def recorded():
    """For each name, its models with their feeds and answers."""
    return {
        name: [(base64.b64decode(model), *([*map(as_array, part)] for part in parts)) for model, *parts in draws]
        for name, draws in json.loads(gzip.decompress(RECORD.read_bytes())).items()
    }
