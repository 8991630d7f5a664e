"""What OpenAI's two APIs have in common."""

import re

from .rules import plain_object, require

EFFORTS = (None, "none", "minimal", "low", "medium", "high", "xhigh", "max")


def error_body(refused):
    defaults = {"type": "invalid_request_error", "param": None, "code": None}
    return {"error": {"message": refused.message, **defaults, **refused.details}}


def model_list(models, owner, extras=lambda model: {}):
    data = [{"id": each.name, "object": "model", "created": 1, "owned_by": owner, **extras(each)} for each in models]
    return {"object": "list", "data": data}


def check_name(name):
    message = f"Invalid 'name': '{name}' does not match pattern '^[a-zA-Z0-9_-]{{1,64}}$'."
    require(re.fullmatch("[A-Za-z0-9_-]{1,64}", name), message, code="invalid_value")


def check_function(function):
    check_name(function["name"])
    require(
        plain_object(function.get("parameters") or {"type": "object"}),
        f"Invalid schema for function '{function['name']}': schema must have type 'object' and not have "
        "'oneOf'/'anyOf'/'allOf' at the top level.",
        code="invalid_function_parameters",
    )


def check_effort(effort):
    require(effort in EFFORTS, f"Invalid value: '{effort}' is not a reasoning effort.", code="invalid_value")


def forbid(body, *names):
    for name in names:
        message = f"Unsupported parameter: '{name}' is not supported with this model."
        require(body.get(name) is None, message, param=name, code="unsupported_parameter")
