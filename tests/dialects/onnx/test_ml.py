"""Single nodes of ai.onnx.ml. test_scikit_learn.py has whole pipelines."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import workbench as wb
from tests.dialects.onnx.drawn import check_drawn, computed, node, refused
from tests.dialects.onnx.oracle import assert_same, parsed, runtime

ML = "ai.onnx.ml."
TYPES = ("float32", "float32", "float64", "int64", "int32")
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 3


def rows(draw, dtype=None):
    return draw.array(draw.pick([FEATURES], [5, FEATURES], [5, FEATURES], [0, FEATURES]), dtype or draw.pick(*TYPES))


def transform(draw):
    return draw.pick(None, "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")


def labels(draw, count, numbers="classlabels_ints"):
    return draw.pick({numbers: list(range(count + 4, 4, -1))}, {"classlabels_strings": list("wxyz"[:count])})


def tree_rows(draw, dtype):
    x = draw.ints(-2, 2, [draw.int(1, 9), FEATURES]).astype(dtype)
    return np.where(draw.rng.random(x.shape) < 0.15, np.nan, x) if x.dtype.kind == "f" else x


def listed_trees(draw, prefix, targets, lowest_weight=-1):
    nodes, votes = [], []
    for tree in range(draw.int(1, 4)):
        inner = draw.int(0, 4)
        for number in range(2 * inner + 1):
            split = (draw.pick(*MODES), 2 * number + 1, 2 * number + 2) if number < inner else ("LEAF", 0, 0)
            nodes.append((tree, number, *split, draw.int(0, FEATURES - 1), float(draw.int(-1, 1)), draw.int(0, 1)))
            if number >= inner:
                voted = [target for target in targets if draw.chance()] or [draw.pick(*targets)]
                votes += [(tree, number, target, draw.rng.uniform(lowest_weight, 0.5)) for target in voted]
    parts = "treeids nodeids modes truenodeids falsenodeids featureids values missing_value_tracks_true"
    names = [f"nodes_{part}" for part in parts.split()]
    names += [f"{prefix}_{part}" for part in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, map(list, [*zip(*nodes, strict=True), *zip(*votes, strict=True)]), strict=True))


def tree_regressor(draw):
    targets, opset, dtype = draw.int(1, 3), draw.pick(1, 3), draw.pick("float32", "float64")
    attributes = listed_trees(draw, "target", range(targets))
    if opset == 3 and dtype == "float64":
        for name in ("nodes_values", "target_weights"):
            attributes[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(attributes.pop(name)))
    attributes |= {"n_targets": targets, "base_values": draw.maybe(draw.floats(targets))}
    attributes |= {"aggregate_function": draw.pick("SUM", "AVERAGE", "MIN", "MAX"), "post_transform": transform(draw)}
    return node(ML + "TreeEnsembleRegressor", [tree_rows(draw, dtype)], opset, **attributes)


def tree_classifier(draw):
    classes = draw.int(2, 4)
    voted = range(classes) if classes > 2 else [draw.pick(0, 0, 1)]
    attributes = listed_trees(draw, "class", voted, draw.pick(0, -1)) | labels(draw, classes, "classlabels_int64s")
    bases = None if voted == [1] else draw.maybe(draw.floats(len(voted)))
    attributes |= {"base_values": bases, "post_transform": transform(draw)}
    return node(ML + "TreeEnsembleClassifier", [tree_rows(draw, draw.pick(*TYPES))], draw.pick(1, 3), 2, **attributes)


def tree_ensemble(draw):
    dtype, targets, roots, modes, leaves = draw.pick("float32", "float64"), draw.int(1, 3), [], [], 0
    branches = {f"nodes_{side}{part}": [] for side in ("true", "false") for part in ("nodeids", "leafs")}
    for _ in range(draw.int(1, 3)):
        roots.append(len(modes))
        inner = draw.int(1, 4)
        for number in range(inner):
            modes.append(draw.int(0, 6))
            for side, child in (("true", 2 * number + 1), ("false", 2 * number + 2)):
                branches[f"nodes_{side}leafs"].append(int(child >= inner))
                branches[f"nodes_{side}nodeids"].append(leaves if child >= inner else roots[-1] + child)
                leaves += child >= inner
    members = [value for _ in range(modes.count(6)) for value in (draw.int(-2, 0), draw.int(1, 2), np.nan)]
    tensors = {"nodes_splits": draw.ints(-1, 1, len(modes)), "leaf_weights": draw.floats(leaves)}
    tensors |= {"membership_values": members} if members else {}
    return node(
        ML + "TreeEnsemble",
        [tree_rows(draw, dtype)],
        5,
        n_targets=targets,
        tree_roots=roots,
        aggregate_function=draw.int(0, 3),
        post_transform=draw.int(0, 3),
        nodes_modes=numpy_helper.from_array(np.uint8(modes)),
        nodes_featureids=draw.ints(0, FEATURES - 1, len(modes)).tolist(),
        nodes_missing_value_tracks_true=draw.maybe(draw.ints(0, 1, len(modes)).tolist()),
        leaf_targetids=draw.ints(0, targets - 1, leaves).tolist(),
        **branches,
        **{name: numpy_helper.from_array(np.array(values, dtype)) for name, values in tensors.items()},
    )


def linear_regressor(draw):
    count = draw.int(1, 3)
    weights = {"coefficients": draw.floats(count * FEATURES), "intercepts": draw.maybe(draw.floats(count))}
    return node(ML + "LinearRegressor", [rows(draw)], 1, targets=count, post_transform=transform(draw), **weights)


def linear_classifier(draw):
    count = draw.int(1, 4)
    attributes = {"coefficients": draw.floats(count * FEATURES), "intercepts": draw.floats(count)}
    attributes |= labels(draw, max(count, 2)) | {"post_transform": transform(draw), "multi_class": draw.maybe(1)}
    return node(ML + "LinearClassifier", [rows(draw)], 1, 2, **attributes)


def support(draw, count):
    kernel = {"kernel_type": draw.pick("LINEAR", "POLY", "RBF", "SIGMOID"), "kernel_params": [0.1, 0.5, 3.0]}
    return kernel | {"support_vectors": draw.floats(count * FEATURES) or None}


def svm_regressor(draw):
    count = draw.int(0, 4)
    attributes = support(draw, count) | {"coefficients": draw.floats(count or FEATURES), "rho": draw.floats(1)}
    return node(ML + "SVMRegressor", [rows(draw)], 1, n_supports=count, one_class=draw.maybe(1), **attributes)


def svm_classifier(draw):
    classes = draw.int(2, 4)
    counts, duels = draw.ints(1, 3, classes).tolist(), classes * (classes - 1) // 2
    attributes = labels(draw, classes) | {"rho": draw.floats(duels), "post_transform": transform(draw)}
    if classes > 2 and draw.chance(0.2):
        attributes |= support(draw, 0) | {"coefficients": draw.floats(classes * FEATURES)}
    else:
        attributes |= support(draw, sum(counts)) | {"vectors_per_class": counts}
        attributes |= {"coefficients": draw.floats((classes - 1) * sum(counts))}
        attributes |= draw.pick({}, {"prob_a": draw.floats(duels), "prob_b": draw.floats(duels)})
    return node(ML + "SVMClassifier", [rows(draw)], 1, 2, **attributes)


def scaler(draw):
    count = draw.pick(1, FEATURES)
    return node(ML + "Scaler", [rows(draw)], 1, scale=draw.floats(count), offset=draw.floats(count))


def imputer(draw):
    x, count = tree_rows(draw, draw.pick("float32", "int64")), draw.pick(1, FEATURES)
    if x.dtype == np.int64:
        return node(ML + "Imputer", [x], 1, imputed_value_int64s=[7, 8, 9][:count], replaced_value_int64=draw.maybe(1))
    missing = draw.pick(None, 1.0, np.nan)
    return node(ML + "Imputer", [x], 1, imputed_value_floats=draw.floats(count), replaced_value_float=missing)


def binarizer(draw):
    return node(ML + "Binarizer", [draw.array(draw.shape())], 1, threshold=draw.maybe(0.5))


def normalizer(draw):
    return node(ML + "Normalizer", [rows(draw)], 1, norm=draw.pick(None, "L1", "L2"))


def extractor(draw):
    x = draw.array([*draw.shape(0, 2), FEATURES], draw.pick(*TYPES, "str"))
    return node(ML + "ArrayFeatureExtractor", [x, draw.ints(0, FEATURES - 1, draw.shape(0, 2))], 1)


def vectorizer(draw):
    batch, dtype = draw.pick([], [1], [3]), draw.pick(*TYPES)
    xs = [draw.array([*batch, draw.int(1, 4)], dtype) for _ in range(draw.int(1, 3))]
    return node(ML + "FeatureVectorizer", xs, 1, inputdimensions=draw.ints(1, 4, len(xs)).tolist())


def label_encoder(draw):
    kinds = {"strings": "str", "int64s": "int64", "floats": "float32"}
    source, target, opset = draw.pick(*kinds), draw.pick(*kinds), draw.pick(1, 2, 4)
    keys, values = draw.array([6], kinds[source]), draw.array([6], kinds[target])
    x = np.concatenate([keys, draw.array([6], kinds[source])]).reshape(draw.pick([12], [3, 4]))
    if opset == 1:
        return node(ML + "LabelEncoder", [x], 1, classes_strings=["a", "b", "the"], default_int64=draw.maybe(9))
    if source == "floats":
        keys[2] = x.flat[7] = np.nan
    if opset == 4 and draw.chance():
        arrays = {"keys_tensor": keys, "values_tensor": values, "default_tensor": values[:1]}
        return node(ML + "LabelEncoder", [x], 4, **{name: numpy_helper.from_array(a) for name, a in arrays.items()})
    attributes = {f"keys_{source}": keys.tolist(), f"values_{target}": values.tolist()}
    return node(ML + "LabelEncoder", [x], opset, **attributes, **{f"default_{target[:-1]}": draw.maybe(values.item(0))})


def category_mapper(draw):
    pairs = {"cats_strings": draw.array([4], "str").tolist(), "cats_int64s": draw.array([4], "int64").tolist()}
    x = draw.array(draw.shape(), draw.pick("str", "int64"))
    return node(ML + "CategoryMapper", [x], 1, default_string=draw.maybe("?"), default_int64=draw.maybe(9), **pairs)


def one_hot(draw):
    dtype = draw.pick(*TYPES, "str", "str")
    categories = {"cats_strings": ["b", "", "né"]} if dtype == "str" else {"cats_int64s": [2, 0, -1, 5]}
    return node(ML + "OneHotEncoder", [draw.array(draw.shape(), dtype)], 1, **categories)


def zip_map(draw):
    return node(ML + "ZipMap", [rows(draw, "float32")], 1, **labels(draw, FEATURES, "classlabels_int64s"))


@pytest.mark.parametrize(
    "draw_node",
    [
        *(tree_regressor, tree_classifier, tree_ensemble, linear_regressor, linear_classifier, svm_regressor),
        *(svm_classifier, scaler, imputer, binarizer, normalizer, extractor, vectorizer, label_encoder),
        *(category_mapper, one_hot, zip_map),
    ],
)
def test_drawn(draw_node):
    check_drawn(draw_node)


@pytest.mark.parametrize(
    ("given", "result", "call", "pairs"),
    [
        ("string, float", "float", 'DictVectorizer<string_vocabulary=["b", "c", "a"]>', {"a": 1.5, "b": 2.0, "z": 3.0}),
        ("int64, float", "float", "DictVectorizer<int64_vocabulary=[4, 1]>", {1: 0.1}),
        ("int64, float", "float", "CastMap", {3: 1.5, 1: 2.0}),
        ("int64, float", "int64", 'CastMap<cast_to="TO_INT64", map_form="SPARSE", max_map=4>', {2: 1.5, 9: 2.0}),
        ("int64, float", "string", 'CastMap<cast_to="TO_STRING", map_form="SPARSE", max_map=3>', {2: 1.5}),
    ],
)
def test_maps(given, result, call, pairs):
    model = parsed(f"g (map({given}[]) x) => ({result}[1, n] y) {{ y = {ML}{call}(x) }}", domains=', "ai.onnx.ml": 1')
    key, value = (part.strip() for part in given.split(","))
    element = helper.make_tensor_type_proto(getattr(helper.TensorProto, value.upper()), [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(getattr(helper.TensorProto, key.upper()), element))
    assert_same(wb.Session(wb.load(model)).run(["y"], {"x": pairs}), runtime(model).run(None, {"x": pairs}))


STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [0.5, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "class_treeids": [0, 0],
    "class_nodeids": [1, 2],
    "class_ids": [0, 1],
    "class_weights": [1.0, 1.0],
    "classlabels_int64s": [5, 7],
}


def test_two_classes_that_both_have_votes_give_their_own_labels():
    """ONNX Runtime gives 0 and 1 here, whatever the labels are."""
    chosen, scores = computed(ML + "TreeEnsembleClassifier", [np.float32([[0], [1]])], 3, 2, **STUMP)
    assert (chosen.tolist(), scores.tolist()) == ([5, 7], [[1, 0], [0, 1]])


def test_probit():
    (scores,) = computed(
        ML + "LinearRegressor", [np.float32([[0.975]])], 1, coefficients=[1.0], post_transform="PROBIT"
    )
    assert scores.item() == pytest.approx(1.959964, 1e-6)


@pytest.mark.parametrize(
    ("message", "damage"),
    [
        ("cycle", {"nodes_truenodeids": [0, 0, 0]}),
        ("cycle", {"nodes_modes": ["BRANCH_LEQ", "BRANCH_GT", "LEAF"], "nodes_falsenodeids": [2, 2, 0]}),
        ("do not have", {"nodes_falsenodeids": [9, 0, 0]}),
        ("do not have", {"class_nodeids": [1, 9]}),
        ("same number", {"nodes_nodeids": [0, 1, 1]}),
        ("not among its 2", {"class_ids": [0, 2]}),
        ("test 4 features", {"nodes_featureids": [3, 0, 0]}),
        ("negative", {"nodes_featureids": [-1, 0, 0]}),
        ("must have 3 items", {"nodes_values": [0.5]}),
        ("no mode", {"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}),
    ],
)
def test_damaged_trees_are_refused(message, damage):
    refused(message, ML + "TreeEnsembleClassifier", [np.float32([[0], [1]])], 3, 2, **STUMP | damage)


def test_refusals():
    x = np.float32([[1, 2]])
    refused("counts of features", ML + "LinearRegressor", [x], 1, coefficients=[1.0])
    refused("counts of features", ML + "Scaler", [x], 1, scale=[1.0] * 3, offset=[0.0] * 3)
    refused("2.0 is not among", ML + "OneHotEncoder", [x], 1, cats_int64s=[1], zeros=0)
    refused("keys are int64", ML + "LabelEncoder", [x], 2, keys_int64s=[1], values_int64s=[1])
    refused("scores and of labels", ML + "ZipMap", [x], 1, classlabels_int64s=[1])
