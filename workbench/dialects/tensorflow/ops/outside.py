"""Ops with a shape rule and no kernel: those that reach outside the graph, and the input pipeline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from workbench.dialects.tensorflow.catalogue import catalogued_ops
from workbench.dialects.tensorflow.registry import register_variant
from workbench.graph import UNKNOWN, Size
from workbench.ops.base import Inferred, Op
from workbench.ops.fact import Contents, Dims, Fact, declared
from workbench.ops.rules import fresh, non_negative

_OutputShapes = Callable[..., Sequence[Inferred]]
"""From the op and its inputs' facts to a shape for each output."""

_FILES = "it would read or write a file that the graph names"
_PYTHON = "it would run Python code from the program that made the graph"
_COMPILED = (
    "it holds a whole program compiled to StableHLO, as JAX exports it, and only XLA can run that. "
    "Export the model as TensorFlow ops: load a Keras model with KERAS_BACKEND=tensorflow and export it again, "
    "or convert a JAX function with jax2tf.convert(f, native_serialization=False, enable_xla=False), "
    "which needs an older JAX"
)


class _WithoutKernel(Op):
    """An op that has only a shape rule."""

    output_shapes_of: ClassVar[_OutputShapes]

    def infer(self, *inputs: Fact) -> Inferred:
        shapes = type(self).output_shapes_of(self, *inputs)
        return shapes[0] if self.signature.has_one_output else shapes


def _declare(names: str, rule: _OutputShapes, refusal: str = "") -> None:
    register_variant(_WithoutKernel, names, output_shapes_of=rule, refusal=refusal)


def _all(dims: Dims | None) -> _OutputShapes:
    """The rule that gives every output this shape."""
    return lambda self, *_: [dims] * len(self.output_dtypes)


def _restored(self: Op, prefix: Fact, names: Fact, slices: Fact) -> list[Dims | None]:
    """A slice is written as the whole shape and then its extents: `4 5 0,2:-`."""
    specs = slices.value
    if specs is None or specs.size != len(self.output_dtypes):
        return [None] * len(self.output_dtypes)
    shapes: list[Dims | None] = []
    for spec in specs.flat:
        *sizes, extents = spec.split() or [b""]
        parts = zip(sizes, extents.split(b":"), strict=False)
        shapes.append(tuple(int(size if part == b"-" else part.split(b",")[-1]) for size, part in parts) or None)
    return shapes


def _queue(self: Op) -> list[Inferred]:
    """A queue's components are held as if each had been written once."""
    shapes = tuple(map(declared, self.attrs["shapes"]))
    return [Fact(None, (), held=Contents(written=shapes))]


def _dequeued(self: Op, queue: Fact, batch: Callable[[], Dims] = tuple) -> list[Dims | None]:
    """A queue's components, after the leading sizes that `batch` gives."""
    shapes = queue.held.written if queue.held else ()
    if len(shapes) != len(self.output_dtypes):
        return [None] * len(self.output_dtypes)
    leading = batch()
    return [None if dims is None else leading + dims for dims in shapes]


def _dequeued_many(self: Op, queue: Fact, count: Fact) -> list[Dims | None]:
    return _dequeued(self, queue, lambda: (non_negative(count.scalar),))


def _dequeued_up_to(self: Op, queue: Fact, count: Fact) -> list[Dims | None]:
    return _dequeued(self, queue, lambda: (fresh(),))


def _next(self: Op, *_: Fact) -> list[Dims | None]:
    return [declared(shape) for shape in self.attrs["output_shapes"]]


def _cudnn(self: Op, x: Fact, h: Fact, c: Fact, *_: Fact) -> list[Dims | None]:
    width = h.with_rank(3)[2] * (2 if self.attrs["direction"] == "bidirectional" else 1)
    cell = c.with_rank(3) if self.attrs["rnn_mode"] == "lstm" else None
    return [(*x.with_rank(3)[:2], width), h.with_rank(3), cell, None, None][: len(self.output_dtypes)]


def _ctc_loss(self: Op, logits: Fact, *_: Fact) -> list[Dims]:
    return [logits.with_rank(3)[1:2], logits.with_rank(3)]


def _candidates(self: Op, classes: Fact) -> list[Dims]:
    sampled: tuple[Size] = (self.attrs["num_sampled"],)
    return [sampled, (classes.with_rank(2)[0], self.attrs["num_true"]), sampled]


def _gives_a_dataset(name: str) -> bool:
    """The catalogue has over a hundred such ops, and only their names tell them apart."""
    only_takes_one = name.startswith(("Reduce", "Initialize", "Register", "Save"))
    return name.rstrip("V23456").endswith("Dataset") and not only_takes_one


_declare("PyFunc PyFuncStateless EagerPyFunc", _all(None), _PYTHON)
_declare("Save SaveV2 SaveSlices MergeV2Checkpoints WriteFile ReadFile", _all(()), _FILES)
_declare("CreateSummaryFileWriter WriteSummary WriteScalarSummary WriteHistogramSummary", _all(()), _FILES)
_declare("WriteImageSummary WriteAudioSummary WriteGraphSummary FlushSummaryWriter", _all(()), _FILES)
_declare("ReaderRead ReaderReadV2", _all(()), _FILES)
_declare("MatchingFiles ReaderReadUpTo ReaderReadUpToV2", _all((UNKNOWN,)), _FILES)
_declare("ImmutableConst", lambda self: [declared(self.attrs["shape"])], _FILES)
_declare("XlaCallModule", lambda self, *_: list(map(declared, self.attrs["Sout"])), _COMPILED)
_declare("Restore", _all(None), _FILES)
_declare("RestoreV2 RestoreSlice", _restored, _FILES)
_declare("ScalarSummary HistogramSummary ImageSummary AudioSummary AudioSummaryV2 MergeSummary", _all(()))
_declare("TensorSummary TensorSummaryV2 SummaryWriter CloseSummaryWriter Timestamp", _all(()))
_declare("TFRecordReaderV2 TextLineReaderV2 WholeFileReaderV2 FixedLengthRecordReaderV2 IdentityReaderV2", _all(()))
_declare("TFRecordReader TextLineReader WholeFileReader FixedLengthRecordReader IdentityReader", _all((2,)))
_declare("FIFOQueue PaddingFIFOQueue RandomShuffleQueue", _all((2,)))
_declare("FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2", _queue)
_declare("QueueDequeue QueueDequeueV2", _dequeued)
_declare("QueueDequeueMany QueueDequeueManyV2", _dequeued_many)
_declare("QueueDequeueUpTo QueueDequeueUpToV2", _dequeued_up_to)
_declare("QueueEnqueue QueueEnqueueMany QueueClose QueueIsClosed QueueSize", _all(()))
_declare("QueueEnqueueV2 QueueEnqueueManyV2 QueueCloseV2 QueueIsClosedV2 QueueSizeV2", _all(()))
_declare("Iterator IteratorV2 OneShotIterator MakeIterator IteratorToStringHandle DeleteIterator", _all(()))
_declare("IteratorFromStringHandle IteratorFromStringHandleV2 IteratorGetNextAsOptional", _all(()))
_declare("AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3 DatasetCardinality", _all(()))
_declare("IteratorGetNext IteratorGetNextSync DatasetToSingleElement ReduceDataset", _next)
_declare(" ".join(name for name in catalogued_ops() if _gives_a_dataset(name)), _all(()))
_declare("EncodeJpeg SerializeTensor EncodeWav", _all(()))
_declare("ParseTensor", _all(None))
_declare("DecodeCSV", lambda self, records, *_: [records.dims] * len(self.output_dtypes))
_declare("CudnnRNN CudnnRNNV2 CudnnRNNV3", _cudnn)
_declare("CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", lambda _, *inputs: [x.dims for x in inputs[:4]])
_declare("CTCLossV2", _ctc_loss)
_declare("UniformCandidateSampler LogUniformCandidateSampler FixedUnigramCandidateSampler", _candidates)
