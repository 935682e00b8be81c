"""How TensorFlow and its users name things, for the guess at a model's inputs and outputs."""

import re

from workbench.analysis.conventions import Conventions
from workbench.dialects.tensorflow.samples import sample_for

CONVENTIONS = Conventions(
    reader_ops=re.compile(r"IteratorGetNext|QueueDequeue|_Recv$|_Arg$"),
    upkeep_ops=re.compile(
        r"(Resource)?(Sparse)?Apply|Assign|Save|Restore|MergeV2Check|ShardedFilename|.*Summary|Assert$|NoOp$"
        r"|.*IsInitialized|IsVariableInitialized|InitializeTable|QueueEnqueue|QueueClose|QueueSize|MakeIterator"
    ),
    everyday_ops=frozenset({"NoOp", "Assert"}),
    training_ops=re.compile(r".*Apply"),
    final_ops=frozenset({"Softmax", "Sigmoid", "LogSoftmax", "ArgMax", "TopKV2"}),
    gradient_names=re.compile(r"(^|/)(gradients(_\d+)?|gradient_tape)/"),
    saver_names=re.compile(r"(^|/)(save(_\d+)?/|saver_filename|report_uninitialized)"),
    control_flow_names=re.compile(r"(^|/)(cond|while)(_\d+)?/(?!Merge)"),
    sample_for=sample_for,
)
