"""What docs/architecture.md claims of the code, as far as import-linter cannot check it."""

import ast
import re
from pathlib import Path

import networkx as nx
import pytest

import workbench as wb
from workbench.dialects.tensorflow.catalogue import catalogued, catalogued_ops
from workbench.graph.dialects import dialect_names
from workbench.ops import registered_ops
from workbench.passes.editor import Editor
from workbench.passes.fold import fold

PACKAGE = Path(wb.__file__).parent
MODULES = {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}
MIDDLE = {name: tree for name, tree in MODULES.items() if not name.startswith("dialects/")}

TENSORFLOWS = set(catalogued_ops()) - {"B", "None"}  # two of its test ops, and here a unit and Python's word
OPS = TENSORFLOWS.union(*map(registered_ops, dialect_names())) - {"Constant", "Argument", "RANGE", "MEAN"}
"""Without those that are also words of our own."""
ATTRIBUTES = {name for op in TENSORFLOWS for name in catalogued(op).attrs} | {"_output_shapes", "_class", "_noinline"}
# A name such as Size or `value` is also a plain word, and counts only where it stands alone or is looked up.
UNMISTAKABLE = {name for name in OPS if re.search(r"[A-Za-z][A-Z0-9_]|^_", name)} | {"Const", "Placeholder"}
UNMISTAKABLE |= {name for name in ATTRIBUTES if name.startswith("_")} | {"frame_name", "data_format", "shared_name"}


def texts(tree):
    """The strings of a module, apart from those that document it or list its exports."""
    documentation = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            documentation.update(map(id, node.value.elts))
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in documentation:
            yield node


def is_attrs(node):
    return getattr(node, "attr", getattr(node, "id", None)) == "attrs"


def attribute_keys(tree):
    """The expressions with which a module looks into the attributes of a node, or fills them."""
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(attrs, key) | ast.Call(ast.Attribute(attrs, "get" | "pop"), [key, *_]) if is_attrs(
                attrs
            ):
                yield key
            case ast.Compare(key, [ast.In() | ast.NotIn()], [attrs]) if is_attrs(attrs):
                yield key
            case ast.keyword("attrs", ast.Dict(keys)):
                yield from filter(None, keys)


def names_of_ops_and_attributes(tree):
    found = {key.value for key in attribute_keys(tree) if isinstance(key, ast.Constant)}
    for text in texts(tree):
        found |= OPS & {text.value}
        found |= UNMISTAKABLE.intersection(re.findall(r"\w+", text.value))
    return found


def test_no_op_or_attribute_is_named_outside_the_dialects():
    found = {name: names_of_ops_and_attributes(tree) for name, tree in MIDDLE.items()}
    for script in PACKAGE.glob("views/static/*.js"):
        quoted = set(re.findall(r'"(\w+)"', script.read_text("utf-8")))
        found[script.name] = quoted & UNMISTAKABLE
    assert {name: names for name, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "code",
    ['node.op == "Gemm"', 'f"it is a Const {x}"', 'node.attrs["value"]', '"body" in node.attrs', 'attrs.get("T")'],
)
def test_such_a_name_would_be_found(code):
    assert names_of_ops_and_attributes(ast.parse(code))


@pytest.fixture
def graph():
    """`y = x + (1 + 2)`, with the nodes listed users first, so that only a traversal gives a usable order."""
    b = wb.Builder()
    three = wb.op.AddV2(b.constant(1.0, name="one"), b.constant(2.0, name="two"), name="three")
    wb.op.AddV2(b.placeholder("x", shape=(5,)), three, name="y")
    return wb.Graph(reversed(b.graph().nodes.values()))


def without_edge(graph, user, source):
    """The same nodes, with one edge missing from the networkx structure alone."""
    changed = wb.Graph(graph.nodes.values())
    changed.topology.structure = nx.DiGraph(changed.topology.structure)
    changed.topology.structure.remove_edge(user, source)
    return changed


def test_a_graph_has_one_frozen_networkx_structure(graph):
    structure = graph.topology.structure
    assert isinstance(structure, nx.DiGraph) and nx.is_frozen(structure)
    assert structure is graph.topology.structure
    assert set(structure.edges) == {("y", "x"), ("y", "three"), ("three", "one"), ("three", "two")}


def test_the_refiner_takes_its_order_from_the_structure(graph):
    assert wb.infer_shapes(graph)["y"].dims == (5,)
    assert wb.infer_shapes(without_edge(graph, "y", "x"))["y"].dims is None


def test_the_evaluator_walks_the_structure(graph):
    assert wb.evaluate_constant(graph, "three").value == 3
    changed = without_edge(graph, "three", "two")
    assert "two:0" in wb.evaluate_constant(changed, "three").why.text


def test_extraction_walks_the_structure(graph):
    assert "two" in wb.extract(graph, "y").nodes
    assert "two" not in wb.extract(without_edge(graph, "three", "two"), "y").nodes


def test_folding_finds_its_frontier_in_the_structure(graph):
    assert wb.fold_constants(graph, "y").graph.nodes["three"].op == "Const"
    changed = without_edge(graph, "y", "three")
    editor = Editor(changed, ["y:0"], [], record=True)
    fold(editor)
    assert editor.nodes["three"].op == "AddV2"


@pytest.mark.parametrize(
    ("analyse", "algorithms"),
    [
        (wb.infer_shapes, {"dfs_postorder_nodes"}),
        (lambda graph: wb.evaluate_constant(graph, "three"), {"dfs_postorder_nodes", "subgraph_view"}),
        (lambda graph: wb.extract(graph, "y"), {"generic_bfs_edges"}),
        (lambda graph: wb.fold_constants(graph, "y"), {"dfs_postorder_nodes", "subgraph_view", "generic_bfs_edges"}),
    ],
)
def test_networkx_does_the_traversing(graph, analyse, algorithms, monkeypatch):
    used = set()

    def watched(name, algorithm):
        def watch(structure, *arguments, **options):
            if structure is graph.topology.structure:
                used.add(name)
            return algorithm(structure, *arguments, **options)

        return watch

    for name in algorithms:
        monkeypatch.setattr(nx, name, watched(name, getattr(nx, name)))
    analyse(graph)
    assert used == algorithms
