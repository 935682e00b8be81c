"""Records the answers of TensorFlow and LiteRT, so that the ops' tests run without them. Run it by `make record`."""

import os

from tests.dialects.tensorflow.ops import oracle, record
from tests.dialects.tensorflow.ops.programs import PROGRAMS
from tests.dialects.tflite import oracle as litert


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # its kernels differ from processor to processor
    import tensorflow as tf

    record.write("programs", {name: oracle.program_results(tf, program) for name, program in PROGRAMS.items()})
    record.write("cases", {name: oracle.answered_cases(tf, name, oracle.DRAWS) for name in oracle.CASES})
    litert.record()


if __name__ == "__main__":
    main()
