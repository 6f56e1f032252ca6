"""A whole ONNX file: its named inputs, the programs, and its named outputs."""

import itertools
import json
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, ValueInfoProto, helper

from tanul.errors import TanulError
from tanul.export import spellings
from tanul.export.bundle import Bundle, Part, sample_axes
from tanul.export.onnx_graph import Graph, declared
from tanul.export.onnx_program import add_part
from tanul.layers.architecture import starts
from tanul.preprocessing.columns import Field
from tanul.preprocessing.encoders import UNKNOWN
from tanul.program import math
from tanul.program.axes import SAMPLES, Axes
from tanul.program.values import Value

OPSET, IR_VERSION = 20, 9  # the first with regular expressions
LARGEST_FILE = 2**31 - 2**24


def onnx_bytes(bundle: Bundle) -> bytes:
    network = bundle.network(bundle.has_lengths)
    if 4 * sum(array.size for array in bundle.weights) > LARGEST_FILE:
        raise TanulError("An ONNX file holds at most 2 GB, and these weights need more.")
    columns = {field.name for field in bundle.fields}
    columns |= {end.name for end in bundle.architecture.inputs}
    taken = columns | {end.name for end in bundle.architecture.outputs}
    fresh = (name for k in itertools.count() if (name := f"t{k}") not in taken)
    graph = Graph(fresh, [], {})
    inputs, x = _inputs(graph, bundle)
    lengths = []
    if bundle.sample == "sequence":
        inputs.append(declared(_unlike("lengths", columns), np.int64, (SAMPLES,)))
        lengths = [graph.cast(inputs[-1].name, np.float32)]
    elif bundle.has_lengths:
        measuring = Part.of(_length, bundle.input_shape)
        measuring.double = bool(bundle.encoder)
        lengths = [graph.cast(add_part(graph, measuring, [x]), np.float32)]
    if bundle.encoder:
        x = graph.cast(add_part(graph, bundle.encoder, [x]), np.float32)
    y = add_part(graph, network, [x, *lengths])
    if bundle.decoder:
        y = add_part(graph, bundle.decoder, [graph.cast(y, np.float64)])
    outputs = _outputs(graph, bundle, y, columns)

    used = _read_by(graph.nodes)
    constants = [constant for constant in graph.constants.values() if constant.name in used]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "tanul", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="tanul",
        doc_string="\n".join(bundle.remarks),
    )
    about = {"targets": bundle.targets, "classes": bundle.labels}
    helper.set_model_props(model, {key: json.dumps(list(v)) for key, v in about.items() if v})
    return bytes(model.SerializeToString())


def _inputs(graph: Graph, bundle: Bundle) -> tuple[list[ValueInfoProto], str]:
    """The file's inputs, and one tensor of raw numbers."""
    if ends := bundle.architecture.inputs:
        graph.rows = graph.node("Shape", ends[0].name, end=1)
        flat = [graph.node("Flatten", end.name) for end in ends]
        several = [declared(end.name, np.float32, end.value.axes) for end in ends]
        return several, graph.node("Concat", *flat, axis=1)
    axes = sample_axes(bundle.input_shape)
    inputs = [
        declared(field.name, object if field.levels else np.float64, axes[:-1])
        for field in bundle.fields
    ] or [declared("input", np.float64 if bundle.encoder else np.float32, axes)]
    graph.rows = graph.node("Shape", inputs[0].name, end=1)
    if not bundle.fields:
        if bundle.has_lengths:
            inputs[0].doc_string = "Fill the steps after a shorter sequence with NaN."
        return inputs, inputs[0].name
    for one, field in zip(inputs, bundle.fields, strict=True):
        one.doc_string = f"Takes {field.meaning}." + " NaN if empty." * (not field.levels)
    columns = [_codes(graph, field) if field.levels else field.name for field in bundle.fields]
    columns = [graph.node("Unsqueeze", name, graph.constant([-1])) for name in columns]
    return inputs, graph.node("Concat", *columns, axis=-1)


def _codes(graph: Graph, field: Field) -> str:
    """One expression for each binary digit of the code, so that 256 categories need only nine."""

    def if_matching(pattern: str, number: float, otherwise: str) -> str:
        matches = graph.node("RegexFullMatch", field.name, pattern=pattern)
        return graph.node("Where", matches, graph.constant(number, np.float64), otherwise)

    patterns, zero = spellings.patterns(field), graph.constant(0, np.float64)
    code = graph.constant(UNKNOWN, np.float64)
    for digit in (1 << k for k in range(len(field.levels).bit_length())):
        if with_digit := [text for own, text in patterns.items() if (own - UNKNOWN) & digit]:
            code = graph.node("Add", code, if_matching(spellings.any_of(with_digit), digit, zero))
    blank = if_matching(spellings.empty_pattern(), np.nan, code)
    is_name = graph.node("RegexFullMatch", field.name, pattern="NA") if field.keep_na else None
    return graph.node("Where", is_name, code, blank) if is_name else blank


def _length(x: Value) -> Value:
    """A sequence ends with the last step that holds a number."""
    return math.max(math.equal(x, x) * (math.arange(x.axes[1]) + 1), *x.axes[1:])


def _outputs(graph: Graph, bundle: Bundle, y: str, taken: Collection[str]) -> list[ValueInfoProto]:
    axes = sample_axes(bundle.output_shape)
    ends: list[tuple[str, str, DTypeLike, Axes]]
    if several := bundle.architecture.outputs:
        cuts, ends = [graph.constant([k]) for k in starts(several)], []
        for k, end in enumerate(several):
            part = graph.node("Slice", y, cuts[k], cuts[k + 1], graph.constant([1]))
            part = graph.node("Reshape", part, graph.constant([0, *end.value.shape]))
            name = _unlike(end.name, [*taken, *(one[0] for one in ends)])
            ends.append((name, part, "f4", end.value.axes))
    elif bundle.labels:
        labels = np.array(bundle.labels)
        labels = labels.astype(object) if labels.dtype.kind == "U" else labels
        best = graph.node("ArgMax", _with_threshold(graph, bundle, y), axis=1, keepdims=0)
        chosen = graph.node("Gather", graph.constant(labels, labels.dtype), best)
        ends = [("prediction", chosen, labels.dtype, axes[:1]), ("probabilities", y, float, axes)]
    elif len(bundle.targets) == 1:
        ends = [("prediction", graph.node("Squeeze", y, graph.constant([1])), float, axes[:1])]
    else:
        ends = [("prediction", y, float, axes) if bundle.targets else ("output", y, "f4", axes)]
    for name, source, _, _ in ends:
        graph.nodes.append(helper.make_node("Identity", [source], [_unlike(name, taken)]))
    return [declared(_unlike(name, taken), kind, own) for name, _, kind, own in ends]


def _with_threshold(graph: Graph, bundle: Bundle, probabilities: str) -> str:
    """The class that is sought wins from its threshold on, and loses below it."""
    if bundle.threshold is None:
        return probabilities
    sought, threshold = bundle.threshold
    needed, wins, loses = (graph.constant(number, np.float64) for number in (threshold, 2, -1))
    own = graph.node("Where", graph.node("GreaterOrEqual", probabilities, needed), wins, loses)
    is_sought = graph.constant(np.arange(len(bundle.labels)) == sought, np.bool_)
    return graph.node("Where", is_sought, own, probabilities)


def _unlike(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _read_by(nodes: Iterable[NodeProto]) -> set[str]:
    inner = [_read_by(attribute.g.node) for node in nodes for attribute in node.attribute]
    return {name for node in nodes for name in node.input}.union(*inner)
