"""Turns an OpenAPI document into a listing that `offers.losses` can compare."""

from tests.release.offers import thing

_LIMITS = ("minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems", "pattern")


def listing_of(document):
    listing = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            listing.update(_operation(f"{method.upper()} {path}", operation, document))
    return listing


def _operation(route, operation, document):
    listing = {}
    needs = []
    for parameter in operation.get("parameters", []):
        name = f"{parameter['in']} {parameter['name']}"
        listing.update(_value(f"{route} {name}", [parameter["schema"]], document, is_input=True))
        if parameter.get("required"):
            needs.append(name)

    body = operation.get("requestBody", {})
    if body.get("required"):
        needs.append("a body")
    for content in body.get("content", {}).values():
        listing.update(_value(f"{route} body", [content["schema"]], document, is_input=True))

    for status, response in operation["responses"].items():
        listing[f"{route} status {status}"] = thing(response.get("content", {}))
        for content in response.get("content", {}).values():
            listing.update(_value(f"{route} reply {status}", [content["schema"]], document, is_input=False))

    listing[route] = thing([f"the id {operation['operationId']}"], needs)
    return listing


def _value(name, schemas, document, is_input):
    """The value itself, and every field or item inside it."""
    forms = _forms(schemas, document)
    inner = {}
    for form in forms:
        for field, schema in form.get("properties", {}).items():
            inner.setdefault(f"{name}.{field}", []).append(schema)
        for keyword in ("items", "additionalProperties"):
            if isinstance(form.get(keyword), dict):
                inner.setdefault(f"{name}[]", []).append(form[keyword])

    listing = {name: _input(forms) if is_input else _output(forms)}
    for inner_name, inner_schemas in inner.items():
        listing.update(_value(inner_name, inner_schemas, document, is_input))
    return listing


def _forms(schemas, document):
    """The alternatives that a value may take, with references followed."""
    forms = []
    for schema in schemas:
        alternatives = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if "$ref" in schema:
            target = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
            forms.extend(_forms([target], document))
        elif alternatives:
            forms.extend(_forms(alternatives, document))
        else:
            forms.append(schema)
    return forms


def _input(forms):
    needs = [f"the field {field}" for field in _always_present(forms)]
    for form in forms:
        needs.extend(f"{limit} {form[limit]}" for limit in _LIMITS if limit in form)
        if "enum" in form or "const" in form:
            needs.append("a value from a list")
    return thing(_types(forms) + _values(forms), needs)


def _output(forms):
    """A reply that takes a new type, such as null, needs a client that expects it."""
    promised = [f"the promise of {field}" for field in _always_present(forms)]
    return thing(_values(forms) + promised, [f"a client that expects {kind}" for kind in _types(forms)])


def _types(forms):
    return [f"the type {form.get('type', 'any')}" for form in forms]


def _values(forms):
    values = []
    for form in forms:
        values.extend(form.get("enum", []))
        if "const" in form:
            values.append(form["const"])
    return [f"the value {value}" for value in values]


def _always_present(forms):
    required = [set(form.get("required", [])) for form in forms if form.get("type") == "object"]
    return set.intersection(*required) if required else set()
