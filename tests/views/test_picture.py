import itertools

import pytest

import workbench as wb
from tests.views import graphs
from workbench.views.layout.engine import ENGINE, LayoutError
from workbench.views.layout.placing import lay_out
from workbench.views.model.picture import MOST_BOXES, View, build_picture, closing, first_view, focusing, revealing
from workbench.views.workspace.workspace import Workspace


def diagram_of(graph):
    return Workspace.of(graph).diagrams.top


def first_picture(graph):
    diagram = diagram_of(graph)
    return build_picture(diagram, first_view(diagram.outline))


def opened(graph):
    diagram = diagram_of(graph)
    return build_picture(diagram, View(frozenset(group.item for group in diagram.outline.groups)))


def titles(picture):
    return [box.title for box in picture.boxes if box.kind == "group"]


def test_a_lone_scope_opens_and_siblings_are_grouped_by_name():
    names = [f"net/conv{stage}_block{block}" for stage in (1, 2, 3) for block in range(6)]
    picture = first_picture(graphs.layers(names))
    assert [frame.title for frame in picture.frames] == ["net"]
    assert titles(picture) == ["conv1", "conv2", "conv3"]


def test_repeated_blocks_are_grouped():
    b = wb.Builder()
    x = b.placeholder("x", shape=[2])
    for number, op in itertools.product(range(8), ("Sin", "Cos", "Tanh", "Abs")):
        with b.scope(f"{op}_{number}"):
            x = b.add(op, -x)
    picture = first_picture(b.graph())
    assert (picture.frames[0].title, titles(picture)[-1]) == ("repeat 1 of 8", "7 more like repeat 1 of 8")


def test_a_graph_without_scopes_is_grouped_so_that_any_node_can_be_reached():
    diagram = diagram_of(graphs.chain(3000))
    view = first_view(diagram.outline)
    assert 2 < len(build_picture(diagram, view).boxes) < 30
    for node in range(0, 3000, 100):
        view = revealing(diagram.outline, view, [node])
        items = [box.item for box in build_picture(diagram, view).boxes]
        assert node in items
        assert len(items) <= MOST_BOXES


@pytest.mark.parametrize("graph", [wb.example(), graphs.training(), graphs.looping(True), graphs.chain(500)], ids=repr)
def test_every_node_lies_in_exactly_one_box(graph):
    for picture in (first_picture(graph), opened(graph)):
        members = [number for box in picture.boxes for number in picture.diagram.outline.members(box.item)]
        assert sorted(members) == list(range(len(graph.nodes)))


def test_weights_sit_inside_their_node_and_a_scope_of_one_node_dissolves():
    picture = opened(wb.example())
    assert not [box for box in picture.boxes if box.title in ("Const", "Identity")]
    convolution = next(box for box in picture.boxes if box.name == "conv1/Conv2D")
    assert [(row.key, row.text) for row in convolution.rows] == [
        ("filter", "float32[3, 3, 1, 16]"),
        ("", "float32[image.0, 8, 8, 16]"),
    ]
    assert not opened(graphs.hostile(["only/one/node"])).frames


def test_training_nodes_are_set_aside():
    picture = first_picture(graphs.training())
    assert titles(picture) == ["not needed for the outputs"]
    assert [box.title for box in picture.boxes[:3]] == ["Placeholder", "MatMul", "Softmax"]


def test_back_edges_are_marked_and_a_bundle_of_control_edges_is_only_counted():
    assert sum(edge.kind == "loop" for edge in opened(graphs.looping(True)).edges) == 2
    graph = graphs.hostile(list("abcdef"))
    picture = opened(graph.with_nodes([*graph.nodes.values(), wb.Node("all", "NoOp", (), tuple("abcdef"))]))
    assert {edge.hidden for edge in picture.edges if edge.kind == "control"} == {True}
    assert picture.boxes[-1].hidden_edges == 6


def test_closing_undoes_opening_and_focus_keeps_only_its_nodes():
    diagram = diagram_of(wb.example())
    outline, view = diagram.outline, View()
    inside = revealing(outline, view, [outline.index["conv2/norm/Rsqrt"]])
    assert len(inside.open) == 2
    assert closing(outline, inside, outline.find("conv2")) == view
    wanted = ["flatten/Shape", "conv2/Relu"]
    picture = build_picture(diagram, focusing(outline, [outline.index[name] for name in wanted]))
    assert ({box.name for box in picture.boxes}, len(picture.edges)) == (set(wanted), 1)


def test_a_scope_shown_alone_has_its_neighbours():
    diagram = diagram_of(wb.example())
    picture = build_picture(diagram, View(root=diagram.outline.find("flatten")))
    assert {box.name for box in picture.boxes if box.kind == "outside"} == {"conv2", "dense"}


@pytest.mark.parametrize("graph", [wb.example(), graphs.looping(True)], ids=repr)
def test_boxes_do_not_overlap_and_arrows_reach_their_targets(graph):
    picture = lay_out(opened(graph))
    for a, b in itertools.combinations(picture.boxes, 2):
        assert a.x + a.width <= b.x or b.x + b.width <= a.x or a.y + a.height <= b.y or b.y + b.height <= a.y
    boxes = {box.item: box for box in picture.boxes}
    drawn = [edge for edge in picture.edges if not edge.hidden]
    for edge in drawn:
        for (x, y), box in ((edge.points[0], boxes[edge.source]), (edge.points[-1], boxes[edge.target])):
            assert box.x - 3 <= x <= box.x + box.width + 3
            assert box.y - 3 <= y <= box.y + box.height + 3


def test_graphviz_comes_back_after_an_error_and_after_a_timeout():
    with pytest.raises(LayoutError, match="could not draw"):
        ENGINE.run("not dot", "plain")
    tangle = " ".join(f"{a} -> {b}" for a, b in itertools.combinations(range(200), 2))
    with pytest.raises(LayoutError, match="no answer"):
        ENGINE.run(f"digraph {{ {tangle} }}", "plain", timeout=0.05)
    assert ENGINE.run("digraph { a }", "plain").startswith(b"graph")
