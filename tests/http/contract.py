"""Holds answers to openapi.yaml."""

import json
import re
from pathlib import Path

import jsonschema
import yaml

FILE = Path(__file__).parents[2] / "broker/protocols/http/openapi.yaml"
SPEC = yaml.safe_load(FILE.read_text())
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in SPEC["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
REFUSED = SPEC["components"]["responses"]["Refused"]


def validate(value, schema_name):
    check_schema(value, {"$ref": f"#/components/schemas/{schema_name}"})


def check_schema(value, schema):
    jsonschema.Draft202012Validator(schema | {"components": SPEC["components"]}).validate(value)


def path_in_spec(target):
    path = target.partition("?")[0]
    # The longest first, since a name may have slashes.
    for template in sorted(SPEC["paths"], key=len, reverse=True):
        name = "[^/]*" if "{id}" in template else "([^/]+(/[^/]+)*)?"
        if re.fullmatch(re.sub(r"{\w+}", name, template.replace("{job}", "[0-9]+")), path):
            return template
    return None


def check_refusal(answer, response):
    """The description of a refusal names its codes, and that of the default also its statuses."""
    codes = response["description"]
    if response is REFUSED:
        listed = re.search(rf"\b{answer.status}\b[^:]*:([^.]*)", codes)
        assert listed, f"{answer.status} is not in the OpenAPI file"
        codes = listed[1]
    assert f"`{answer.code}`" in codes, f"{answer.status} is not described with {answer.code}"


def check(method, target, answer):
    """Returns the operation and the status under which the file lists the answer."""
    assert answer.fields["x-content-type-options"] == "nosniff"
    assert "frame-ancestors 'none'" in answer.fields["content-security-policy"]
    if method in ("HEAD", "OPTIONS"):
        return None
    path = path_in_spec(target)
    operation = OPERATIONS.get((method, path))
    if operation is None:
        assert answer.status in (400, 403, 405 if path else 404)
        validate(answer.json, "Error")
        return None

    status = str(answer.status) if str(answer.status) in operation["responses"] else "default"
    response = operation["responses"][status]
    if "$ref" in response:
        response = SPEC["components"]["responses"][response["$ref"].rpartition("/")[2]]
        if answer.status >= 400:
            check_refusal(answer, response)
    content = response["content"][answer.fields["content-type"].partition(";")[0]]
    if "schema" in content:
        check_schema(json.loads(answer.body), content["schema"])
    return operation["operationId"], status
