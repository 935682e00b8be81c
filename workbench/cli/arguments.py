"""Reads the command line."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence

from workbench import __version__

_LAB_OPTION_WITH_A_VALUE = re.compile(
    r"--(\w+\.\w+|ip|port|port-retries|sock|sock-mode|transport|browser|config|log-level|keyfile|certfile|client-ca"
    r"|notebook-dir|preferred-dir|app-dir)"
)


def _comma_separated(text: str) -> list[str]:
    return [word for word in text.split(",") if word]


def _command(
    commands: argparse._SubParsersAction[argparse.ArgumentParser], name: str, text: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
    parser.add_argument("file", nargs="?", metavar="FILE", help="a model; by default the bundled digit classifier")
    parser.add_argument("--signature", help="the signature of a SavedModel")
    parser.add_argument("--tags", type=_comma_separated, help="the tags of a SavedModel's graph: a,b")
    parser.add_argument("--checkpoint", help="a checkpoint to restore the variables from")
    if name != "lab":
        parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _repeated(parser: argparse.ArgumentParser, flag: str, metavar: str, text: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{text}; may be repeated")


def _add_feeds(parser: argparse.ArgumentParser) -> None:
    _repeated(parser, "--feed", "[NAME=]PATH", "a picture, a sound or an .npy file for one input, or an .npz file")
    parser.add_argument(
        "--pixels", metavar="RANGE", help="for a picture: 0..255, 0..1, -1..1, imagenet or MEAN/DEVIATION"
    )
    parser.add_argument("--rate", metavar="HZ", help="for a sound: the samples a second that the model takes")


def _add_costs(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    costs = _command(commands, "costs", "count a model's parameters, multiply-adds and memory")
    _repeated(costs, "--shape", "NAME=SIZES", "an input's shape, such as x=batch,224,224,3")
    costs.add_argument("--by", choices=["node", "scope", "op"], help="what a row of the table stands for")
    costs.add_argument("--depth", type=int, metavar="N", help="how many levels of scopes to tell apart")
    _repeated(costs, "--max", "NAME=FIGURE", "exit with 1 if a figure is larger, such as peak_bytes=256KiB")
    costs.add_argument("-o", "--output", metavar="PATH", help="a CSV file for the table")


def _add_shapes(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    shapes = _command(commands, "shapes", "list every tensor's shape, and what the input sizes must meet")
    _repeated(shapes, "--shape", "NAME=SIZES", "an input's shape, such as x=batch,224,224,3")
    _repeated(shapes, "--value", "NAME=VALUE", "pin an input that decides a branch, such as training=False")
    shapes.add_argument("-o", "--output", metavar="PATH", help="a CSV file for the table")


def _add_compare(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    text = "run two models on the same feeds, and find where they part"
    parser = commands.add_parser("compare", help=text, description=f"{text.capitalize()}.")
    parser.add_argument("file", metavar="FILE_A", help="a model")
    parser.add_argument("second", nargs="?", metavar="FILE_B", help="another version of it, in any format")
    parser.add_argument("--runtime", metavar="NAME", help="in place of FILE_B: onnxruntime, tensorflow or litert")
    parser.add_argument("--recorded", metavar="PATH", help="in place of FILE_B: an .npz file of recorded tensors")
    parser.add_argument("--reproduction", metavar="FOLDER", help="save the smallest model that the runtime gets wrong")
    parser.add_argument("--table", action="store_true", help="also list every pair of tensors")
    parser.add_argument("--tolerance", type=float, default=1e-4, help="the largest error that passes; by default 1e-4")
    _add_two_models(parser)


def _add_sensitivity(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    text = "rank the layers of a quantized model by what each costs at the outputs"
    parser = commands.add_parser("sensitivity", help=text, description=f"{text.capitalize()}.")
    parser.add_argument("file", metavar="FILE_A", help="the float model")
    parser.add_argument("second", metavar="FILE_B", help="its quantized form, in any format")
    parser.add_argument("--exclude", type=float, metavar="DB", help="list the nodes to leave in float to reach this")
    parser.add_argument("--table", action="store_true", help="list every layer, and not only the worst")
    parser.add_argument("-o", "--output", metavar="PATH", help="a CSV file for the table")
    parser.add_argument("--report", metavar="PATH", help="also write the explorer with the result, as one HTML page")
    _add_two_models(parser)


def _add_two_models(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "--feed also takes a folder, with a file for each sample."
    parser.add_argument("--json", action="store_true", help="print JSON")
    _repeated(parser, "--pair", "NAME_IN_A=NAME_IN_B", "two inputs or two outputs that belong together")
    _repeated(parser, "--fetch", "TENSOR", "an output to compare, in place of all")
    _add_feeds(parser)
    _repeated(parser, "--value", "NAME=VALUE", "feed a text, a number or a list")
    _repeated(parser, "--shape", "NAME=SIZES", "the shape of a feed that is made up, such as x=1,224,224,3")
    _add_how_to_open_two(parser)


def _add_how_to_open_two(parser: argparse.ArgumentParser) -> None:
    for start, model in (("--", "FILE_A"), ("--second-", "FILE_B")):
        parser.add_argument(f"{start}signature", metavar="KEY", help=f"the signature of {model}")
        parser.add_argument(f"{start}tags", metavar="TAGS", type=_comma_separated, help=f"the tags of {model}: a,b")
        parser.add_argument(f"{start}checkpoint", metavar="PATH", help=f"a checkpoint for the variables of {model}")


def _add_overflow(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = _command(commands, "overflow", "run a model, and list the results that a smaller type cannot hold")
    parser.add_argument("--type", default="float16", help="a type of floats or integers; by default float16")
    parser.add_argument("--random", action="store_true", help="make up the feeds that are not given")
    _repeated(parser, "--fetch", "TENSOR", "an output, in place of the model's own")
    _add_feeds(parser)
    _repeated(parser, "--value", "NAME=VALUE", "feed a text, a number or a list")
    _repeated(parser, "--shape", "NAME=SIZES", "an input's shape, such as x=1,224,224,3")
    _repeated(parser, "--init", "NODE", "a node to run first, such as the initializer of variables or tables")


def _add_shipping(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    relax = _command(commands, "relax", "free a batch that an export has baked in")
    _repeated(relax, "--shape", "NAME=SIZES", "an input's shape with a name for the batch, such as x=batch,3,224,224")
    relax.add_argument("--format", choices=["saved_model"], help="save a SavedModel, not one file")
    float16 = _command(commands, "float16", "convert an ONNX model to float16, where samples show that this is safe")
    float16.add_argument("--sqnr", type=float, default=40, metavar="DB", help="what outputs must reach; by default 40")
    float16.set_defaults(format=None, shape=[])
    for command in (relax, float16):
        command.epilog = "--feed also takes a folder, with a file for each sample."
        _add_feeds(command)
        _repeated(command, "--value", "NAME=VALUE", "feed a text, a number or a list")
        command.add_argument("-o", "--output", metavar="PATH", help="where to save it")
    text = "list the changes between two models, without a run"
    diff = commands.add_parser("diff", help=text, description=f"{text.capitalize()}.")
    diff.add_argument("file", metavar="FILE_A", help="a model")
    diff.add_argument("second", metavar="FILE_B", help="another version of it, in the same format")
    diff.add_argument("--json", action="store_true", help="print JSON")
    _add_how_to_open_two(diff)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("workbench", description="Look into and run TensorFlow, ONNX and TFLite models.")
    parser.add_argument("--version", action="version", version=f"workbench {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    inspect = _command(commands, "inspect", "list a model's inputs, outputs, ops and weights")
    _add_costs(commands)
    _add_shapes(commands)
    fold = _command(commands, "fold", "fold a model's constants, and save it")
    run = _command(commands, "run", "run a model on arrays, pictures, sounds or text")
    _add_compare(commands)
    _add_sensitivity(commands)
    _add_overflow(commands)
    _add_shipping(commands)
    report = _command(commands, "report", "write the explorer as one HTML page that works offline")
    lab = _command(commands, "lab", "open JupyterLab on the tutorials, or on a notebook for FILE")
    for command in (inspect, report):
        command.add_argument("--lenient", action="store_true", help="open a malformed graph all the same")
    for command in (inspect, fold, run, report):
        _repeated(command, "--shape", "NAME=SIZES", "an input's shape, such as x=batch,224,224,3")
    for command in (fold, run, report):
        _repeated(command, "--fetch", "TENSOR", "an output, in place of the model's own")
        _add_feeds(command)
    _repeated(inspect, "--why", "TENSOR", "explain this tensor's shape, and whether it is constant")
    _repeated(fold, "--value", "NAME=VALUE", "pin an input, such as training=False")
    fold.add_argument("--optimize", action="store_true", help="run every pass, not only folding")
    fold.add_argument("--target", metavar="RUNTIME", help="with --optimize, write the fused ops of onnxruntime")
    fold.add_argument("--pin-defaults", action="store_true", help="pin each input that has a default or an initializer")
    fold.add_argument("--write-shapes", action="store_true", help="declare every tensor's shape in an ONNX file")
    fold.add_argument("--check", action="store_true", help="compare with the original, and save only if they agree")
    fold.add_argument("-o", "--output", metavar="PATH", help="an .onnx, .tflite, .pb or .pbtxt file, or a folder")
    fold.add_argument("--format", choices=["saved_model"], help="save a SavedModel, not one file")
    _repeated(run, "--value", "NAME=VALUE", "feed a text, a number or a list, such as x='a fine film'")
    _repeated(run, "--init", "NODE", "a node to run first, such as the initializer of variables or tables")
    run.add_argument("--random", action="store_true", help="make up the feeds that are not given")
    run.add_argument("--trace", metavar="PATH", help="also write a trace as JSON, for Perfetto")
    run.add_argument("-o", "--output", metavar="PATH", help="an .npz file for the outputs")
    report.add_argument("-o", "--output", metavar="PATH", default="report.html", help="by default report.html")
    lab.add_argument("--dir", metavar="FOLDER", help="where the notebooks go; nothing there is overwritten")
    lab.epilog = "Other options go to JupyterLab, such as --no-browser and --port=8890."
    return parser


def _with_values_joined(words: Sequence[str]) -> list[str]:
    """Joins an option to a value that would be misread: that of `--port 8931` as FILE, and `-1..1` as an option."""
    joined: list[str] = []
    for word in words:
        is_for_lab = joined[:1] == ["lab"] and _LAB_OPTION_WITH_A_VALUE.fullmatch(joined[-1])
        if is_for_lab or joined[-1:] == ["--pixels"]:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def parsed(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args, rest = parser.parse_known_args(_with_values_joined(sys.argv[1:] if argv is None else argv))
    if args.command == "compare" and args.second is None and rest and not rest[0].startswith("-"):
        args.second = rest.pop(0)  # argparse gives up on an optional FILE_B at the first option
    args.rest = rest
    if args.rest and args.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(args.rest)}")
    return args
