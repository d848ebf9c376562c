import pytest

from mcp_gateway.engine.profiles import Provider
from mcp_gateway.proxy.delivery.schemas import IrreparableSchemaError, repair_schema

EVERY = ~Provider(0)
TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}


def taking(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    "schema",
    [
        TREE,
        taking(a={"anyOf": [{"type": "string"}, {"type": "null"}], "default": None}),
        taking(a={"type": ["string", "null"]}, b=True, type={"const": {"type": "array"}}),
        {**taking(a={"$ref": "#/$defs/A"}), "$defs": {"A": {"enum": [1]}}, "required": []},
    ],
)
def test_a_schema_that_is_accepted_stays_as_it_is(schema):
    assert repair_schema(schema, Provider.ANTHROPIC | Provider.OPENAI) == schema


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ({"type": ["array", "null"]}, {"type": "array", "items": {}, "nullable": True}),
        ({"type": "Int", "description": None}, {"type": "integer"}),
        ({"type": "any", "enum": []}, {}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"minimum": 1}),
        ({"items": [{"type": "number"}]}, {"items": {"anyOf": [{"type": "number"}]}}),
        ({"$ref": "https://schemas.test/a", "title": "A"}, {"title": "A"}),
        ("string", {"type": "string"}),
    ],
)
def test_a_property_becomes_the_nearest_that_is_valid(written, mended):
    assert repair_schema(taking(a=written), EVERY) == taking(a=mended)


def test_a_property_that_says_that_it_is_required_is_listed_so():
    schema = repair_schema(taking(a={"type": "string", "required": True}), EVERY)
    assert schema == {**taking(a={"type": "string"}), "required": ["a"]}


def test_a_choice_at_the_root_allows_every_branch_and_says_what_each_needs():
    def branch(kind, key):
        return {**taking(kind={"const": kind}, **{key: {}}), "required": ["kind", key]}

    definitions = {"Dog": branch("dog", "bark")}
    choice = {"oneOf": [branch("cat", "purr"), {"$ref": "#/$defs/Dog"}], "$defs": definitions}
    schema = repair_schema(choice, Provider.ANTHROPIC)
    assert schema["properties"]["kind"] == {"anyOf": [{"const": "cat"}, {"const": "dog"}]}
    assert (list(schema["properties"]), schema["required"]) == (["kind", "purr", "bark"], ["kind"])
    assert schema["description"] == "Give kind and purr, or kind and bark."


def test_a_reference_into_a_branch_is_written_out():
    name = {"type": "string", "minLength": 1}
    choice = {"anyOf": [taking(a=name), taking(b={"$ref": "#/anyOf/0/properties/a"})]}
    assert repair_schema(choice, Provider.ANTHROPIC) == taking(a=name, b=name)


def test_parts_that_all_apply_are_joined():
    parts = [{**taking(**{name: {}}), "required": [name]} for name in "ab"]
    assert repair_schema({"allOf": parts}, EVERY) == {**taking(a={}, b={}), "required": ["a", "b"]}


def test_a_cycle_is_cut_for_gemini():
    inner = repair_schema(TREE, Provider.GEMINI)["properties"]["children"]["items"]
    assert inner["properties"]["children"]["items"] == {"type": "object"}


def test_references_that_multiply_are_given_up_on():
    levels = {
        str(n): taking(**{key: {"$ref": f"#/$defs/{n + 1}"} for key in "ab"}) for n in range(25)
    }
    with pytest.raises(IrreparableSchemaError, match="too large"):
        repair_schema({"$ref": "#/$defs/0", "$defs": levels}, Provider.GEMINI)
