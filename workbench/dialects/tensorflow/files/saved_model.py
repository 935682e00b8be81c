"""Writes a SavedModel, in the form that every TensorFlow reads: one MetaGraph, a saver, and no object graph."""

from __future__ import annotations

from typing import Any

from workbench.analysis import infer_shapes
from workbench.analysis.ends import ranked_ends
from workbench.construct.body import functions_in_use
from workbench.construct.extract import BUILT, EXTRACTED, needed_initializers, without_value
from workbench.construct.names import Namer
from workbench.construct.validate import check_whole
from workbench.dialects.tensorflow.dialect import DIALECT
from workbench.dialects.tensorflow.files.assets import with_assets_fed
from workbench.dialects.tensorflow.files.bundle import write_bundle
from workbench.dialects.tensorflow.files.graph_def import check_size, write_graph
from workbench.dialects.tensorflow.files.meta_graph import (
    GRAPH_FIELD,
    MAIN_OP,
    META_GRAPHS_FIELD,
    SERVING_SIGNATURE,
)
from workbench.dialects.tensorflow.files.overwriting import check_signatures_kept
from workbench.dialects.tensorflow.files.restoring import with_saver
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.files.signatures import signature_def
from workbench.errors import FileError, listing
from workbench.formats.locations import OnDisk, split_path
from workbench.formats.wire import Chunks, nested
from workbench.graph import Graph, ModelSignature, node_name
from workbench.ops import Binder, Role


def write_saved_model(graph: Graph, folder: OnDisk) -> dict[str, Chunks]:
    """The files of a SavedModel, by their paths in its folder. It has only what the signatures need."""
    check_whole(graph)
    graph = with_assets_fed(_served_part(graph))
    check_signatures_kept(folder, graph.context.signatures)
    if missing := without_value(graph, graph.nodes):
        raise FileError(
            f"there is no value for the variable {listing(map(repr, missing))}. Load the model with its checkpoint, "
            "or run its initializer in a session and save wb.freeze(graph, values=session.variables())"
        )
    meta = message("MetaGraphDef")(meta_info_def={"tags": ["serve"]})
    facts = infer_shapes(graph).facts
    for key, signature in graph.context.signatures.items():
        as_read = graph.context.signature_extras.get(key, b"")
        meta.signature_def.add(key=key, value=signature_def(signature, as_read, facts))
    if graph.context.initializers:
        graph = _with_one_initializer(graph)
        # Not as a signature: tf.saved_model.load would then refuse the placeholders that stand for assets.
        meta.collection_def.add(key=MAIN_OP).value.node_list.value.extend(graph.context.initializers)
    files = _asset_files(graph, meta)
    saver = with_saver(graph)
    if saver.tensors:
        meta.saver_def.CopyFrom(saver.saver_def)
        files |= write_bundle("variables/variables", saver.tensors)
    if saver.variable_defs:
        meta.collection_def.add(key="variables").value.bytes_list.value.extend(saver.variable_defs)
    meta_graph = [*nested(GRAPH_FIELD, write_graph(saver.graph)), meta.SerializeToString()]
    head = message("SavedModel")(saved_model_schema_version=1).SerializeToString()
    files["saved_model.pb"] = [head, *nested(META_GRAPHS_FIELD, meta_graph)]
    check_size(files["saved_model.pb"])
    return files


def _signatures(graph: Graph) -> dict[str, ModelSignature]:
    """The graph's own, or else one for its likely outputs."""
    signatures = dict(graph.context.signatures)
    if list(signatures) in ([BUILT], [EXTRACTED]):  # no file has named it yet
        return dict(zip([SERVING_SIGNATURE], signatures.values(), strict=True))
    if signatures:
        return signatures
    ends, bind = ranked_ends(graph), Binder.of(graph)
    inputs = {
        name: tensor
        for name, tensor in ends.inputs.items()
        if name in ends.needed and bind(graph.nodes[name]).role is not Role.DEFAULT
    }
    return {SERVING_SIGNATURE: ModelSignature(inputs, {name: ends.outputs[name] for name in ends.likely})}


def _served_part(graph: Graph) -> Graph:
    signatures, roots = _signatures(graph), []
    if not any(signature.outputs for signature in signatures.values()):
        raise FileError("the graph has no outputs to serve. Choose some with wb.extract")
    for key, signature in signatures.items():
        for tensor in (*signature.inputs.values(), *signature.outputs.values()):
            if node_name(tensor) not in graph.nodes:
                raise FileError(
                    f"the signature {key!r} names the tensor {tensor!r}, which the graph lacks. "
                    "Choose the outputs to serve with wb.extract"
                )
            roots.append(node_name(tensor))
    initializers = needed_initializers(graph, graph.topology.ancestors(roots))
    needed = graph.topology.ancestors([*roots, *initializers])
    nodes = [node for node in graph.nodes.values() if node.name in needed]
    return graph.with_nodes(
        nodes,
        functions=functions_in_use(graph.with_nodes(nodes)),
        signatures=signatures,
        signature=graph.context.signature if graph.context.signature in signatures else next(iter(signatures)),
        initializers=initializers,
        asset_feeds={t: name for t, name in graph.context.asset_feeds.items() if node_name(t) in needed},
    )


def _with_one_initializer(graph: Graph) -> Graph:
    """A SavedModel has one init op. So each initializer is made to wait for the one before it."""
    topology, nodes = graph.topology, dict(graph.nodes)
    previous, *later = graph.context.initializers
    if not later and not Binder.of(graph)(nodes[previous]).output_dtypes:
        return graph
    served = [node_name(t) for signature in graph.context.signatures.values() for t in signature.outputs.values()]
    earlier = topology.ancestors([*served, previous])
    for initializer in later:
        own = topology.ancestors([initializer]) - earlier
        for name in own:
            if not earlier.isdisjoint(topology.sources(name)):  # all state that they share is reached through these
                nodes[name] = nodes[name]._replace(control_inputs=(*nodes[name].control_inputs, previous))
        earlier |= own
        previous = initializer
    init = DIALECT.bundle(Namer(nodes)("init_all"), (), (), graph.context.initializers)
    return graph.with_nodes([*nodes.values(), init], initializers=(init.name,))


def _asset_files(graph: Graph, meta: Any) -> dict[str, Chunks]:
    """Declares the assets, and gives their files. Whatever its name says, each lies directly in `assets`."""
    namer = Namer(("", ".."))
    filenames: dict[bytes, str] = {}
    for tensor, name in graph.context.asset_feeds.items():
        if name not in graph.context.assets:
            raise FileError(f"its asset {name.decode()!r} is missing. Copy the model again, with all of its files")
        if name not in filenames:
            filenames[name] = namer("".join(split_path(name.decode())[-1:]))
        meta.asset_file_def.add(tensor_info={"name": tensor}, filename=filenames[name])
    return {f"assets/{filename}": [graph.context.assets[name]] for name, filename in filenames.items()}
