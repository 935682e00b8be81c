"""Runs ONNX models here and in ONNX Runtime, and holds the two to each other."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper, parser

import workbench as wb


def parsed(text, opset=17, ir=8, domains=""):
    """A model from ONNX's own notation."""
    return parser.parse_model(f'<ir_version: {ir}, opset_import: ["": {opset}{domains}]> {text}')


def runtime(model):
    """A session of ONNX Runtime that runs a model, a path or bytes as written."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.enable_mem_reuse = False  # which takes sizes of one name for equal
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def one_node(op, inputs, opset, outputs=1, /, *, constant=(), shaped=(), **attributes):
    """A model of one node, and its feeds. An input that is None is left out; those in `constant` are initializers.

    Only the inputs in `shaped` declare their shapes.
    """
    domain, _, op_type = op.rpartition(".")
    names = ["" if value is None else f"x{position}" for position, value in enumerate(inputs)]
    arrays = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    stored = [numpy_helper.from_array(arrays.pop(names[position]), names[position]) for position in constant]
    shapes = {names[position]: np.shape(inputs[position]) for position in shaped}
    results = [f"y{position}" for position in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, domain=domain, **attributes)],
        "one node",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), shapes.get(n))
            for n, a in arrays.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in results],
        stored,
    )
    opsets = [helper.make_opsetid(name, version) for name, version in {"": 21, domain: opset}.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), arrays


def agrees(op, inputs, opset, outputs=1, /, *, tolerance=1e-4, steps=0, **attributes):
    """Checks one node against ONNX Runtime: as written, with constant operands, and its shapes. Gives the results."""
    model, feeds = one_node(op, inputs, opset, outputs, **attributes)
    wanted = runtime(model).run(None, feeds)
    others = [position for position, value in enumerate(inputs) if position and value is not None]
    for constant in ((), others):
        model, feeds = one_node(op, inputs, opset, outputs, constant=constant, **attributes)
        graph = wb.load(model)
        for optimize in (False, True):
            assert_same(wb.Session(graph, optimize=optimize).run(list(graph.outputs), feeds), wanted, tolerance, steps)
        assert_sound(graph, feeds, wanted)
        fixed = wb.optimize(graph, input_shapes={name: a.shape for name, a in feeds.items()}, passes=[]).graph
        assert_same(wb.Session(fixed).run(list(graph.outputs), feeds), wanted, tolerance, steps)
    return wanted


def assert_same(got, wanted, tolerance=1e-4, steps=0):
    """`steps` is how far a code may be off, where a rounding may fall either way."""
    if isinstance(wanted, list):
        assert isinstance(got, list) and len(got) == len(wanted)
        for one, other in zip(got, wanted, strict=True):
            assert_same(one, other, tolerance, steps)
    elif isinstance(wanted, dict):
        assert got == pytest.approx(wanted, rel=tolerance, abs=tolerance)
    elif wanted is None:
        assert got is None
    elif wanted.dtype.kind == "f":
        tolerance = max(tolerance, 4 * np.finfo(wanted.dtype).eps)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(got, wanted, tolerance, tolerance * scale, strict=True)
    elif steps:
        assert got.dtype == wanted.dtype
        np.testing.assert_allclose(got.astype(int), wanted.astype(int), 0, steps, strict=True)
    else:
        np.testing.assert_array_equal(got, wanted, strict=True)


def assert_sound(graph, feeds, wanted):
    """No inferred shape contradicts the results, whether the inputs' sizes are numbers, symbols or not given."""
    fixed = {name: array.shape for name, array in feeds.items()}
    symbolic = {name: [f"s{place}_{axis}" for axis in range(feeds[name].ndim)] for place, name in enumerate(feeds)}
    sizes = {symbol: size for name in feeds for symbol, size in zip(symbolic[name], fixed[name], strict=True)}
    for given in (fixed, symbolic, None):
        shapes = wb.infer_shapes(graph, given, strict=True)
        for name, result in zip(graph.outputs, wanted, strict=True):
            if not isinstance(result, np.ndarray):
                continue
            assert shapes[name].dtype in (None, "string" if result.dtype == object else result.dtype.name)
            if shapes[name].dims is not None:
                found = [size if isinstance(size, int) else size.evaluate(sizes) for size in shapes[name].dims]
                assert len(found) == result.ndim, (shapes[name], result.shape)
                assert all(size in (None, real) for size, real in zip(found, result.shape, strict=True)), shapes[name]


def survives(model, folder, **feeds):
    """A model gives ONNX Runtime's results here, and in ONNX Runtime once optimized. Gives the saved model."""
    wanted, graph, path = runtime(model).run(None, feeds), wb.load(model), folder / "optimized.onnx"
    for options in ({"optimize": False}, {"optimize": True}, {"optimize": False, "executor": "dataflow"}):
        assert_same(wb.Session(graph, **options).run(list(graph.outputs), feeds), wanted)
    wb.save(wb.optimize(graph).graph, path)
    onnx.checker.check_model(path, full_check=True)
    assert_same(runtime(path).run(None, feeds), wanted)
    return onnx.load(path)
