from onnx import defs

from workbench.dialects.onnx.registry import REGISTRY


def test_every_op_of_the_standard_has_a_class():
    schemas = [schema for schema in defs.get_all_schemas_with_history() if schema.domain in ("", "ai.onnx.ml")]
    names = {f"{schema.domain}.{schema.name}".lstrip(".") for schema in schemas}
    assert len(names) > 200
    assert sorted(name for name in names if name not in REGISTRY.classes) == []
