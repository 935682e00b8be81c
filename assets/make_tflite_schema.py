"""Writes the TensorFlow Lite dialect's schema.json from LiteRT's tflite/converter/schema/schema.fbs.

python assets/make_tflite_schema.py schema.fbs "LiteRT at COMMIT, of DATE"
"""

import json
import re
import sys
from pathlib import Path

TARGET = Path(__file__).parents[1] / "workbench" / "dialects" / "tflite" / "schema.json"


def items(body: str, separator: str) -> list[str]:
    return [item.strip() for item in body.split(separator) if item.strip()]


def enum_values(body: str) -> dict[str, int]:
    values, number = {}, -1
    for item in items(body, ","):
        name, _, given = item.partition("=")
        number = int(given) if given else number + 1
        values[name.strip()] = number
    return values


def field(text: str) -> list[object]:
    """Its name, its type, and its default if it states one."""
    name, kind, default = re.fullmatch(r"(\w+):([\w\[\]]+)(?:=(.+))?", text.replace(" ", "")).groups()
    if default is None:
        return [name, kind]
    return [name, kind, default if default[0].isupper() else json.loads(default)]


def parsed(text: str) -> dict[str, dict[str, object]]:
    text = " ".join(re.sub(r"//.*|\(.*?\)", "", text).split())
    enums = re.findall(r"enum (\w+) ?: ?(\w+) ?\{(.*?)\}", text)
    unions = re.findall(r"union (\w+) ?\{(.*?)\}", text)
    tables = re.findall(r"table (\w+) ?\{(.*?)\}", text)
    return {
        "enums": {name: [kind, enum_values(body)] for name, kind, body in enums},
        "unions": {name: items(body, ",") for name, body in unions},
        "tables": {name: list(map(field, items(body, ";"))) for name, body in tables},
    }


def main(schema: str, source: str) -> None:
    parts = [f'"source": {json.dumps(source)}']
    for part, entries in parsed(Path(schema).read_text("utf-8")).items():
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
        parts.append(f'"{part}": {{\n{lines}\n}}')
    TARGET.write_text("{\n" + ",\n".join(parts) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
