"""Keeps generated addresses on the test's own servers, and aims most requests at things that exist."""

import os
import zlib

import schemathesis

# These would remove the tenant or the connector, or never end.
SPARED = {"deleteTenant", "deleteConnector", "followEvents"}


def keep_local(value):
    if isinstance(value, dict):
        return {name: keep_local(member) for name, member in value.items()}
    if isinstance(value, list):
        return [keep_local(element) for element in value]
    if isinstance(value, str) and "://" in value:
        return os.environ["SOURCE_URL" if "postgres" in value else "RECEIVER_URL"]
    return value


def make_reachable(spec):
    """Lets a generated spec get past validation, to the preflight."""
    if "tables" in spec and "source" in spec:
        spec["name"] = "shop"
        spec["source"] = {"url": os.environ["SOURCE_URL"]}
        spec["tables"] = [{**entry, "name": "t"} if isinstance(entry, dict) else "t" for entry in spec["tables"][:1]]


@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, (dict, list)):
        case.body = keep_local(case.body)
    path = case.path_parameters or {}
    if case.operation.definition.raw["operationId"] in SPARED:
        if path["tenant"] == os.environ["TENANT"]:
            path["connector" if "connector" in path else "tenant"] = "absent"
    elif zlib.crc32(repr(path).encode()) % 8 != 1:
        path.update({name: real for name, real in {"tenant": os.environ["TENANT"], "connector": "shop"}.items() if name in path})
    if isinstance(case.body, dict) and case.meta.generation.mode.is_positive:
        make_reachable(case.body.get("spec", case.body))
