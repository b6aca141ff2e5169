"""The reference's sample requests. Each succeeds on the demo of a fresh install, which a test checks."""

from typing import Any

from django.conf import settings

from conditioning_admin.servers.services import DEMO_SERVER_ID

# Only an earlier answer can supply a `change_id`, so it has no sample.
_PATH_VALUES = {
    "server_id": DEMO_SERVER_ID,
    "persona_id": "1",
    "group_id": "1",
    "rule_id": "3",
    "member_id": "example-member",
    "type": "reward",
    "key": "web_search",
}
# The demo's second persona has given no feedback, so trying these two costs none.
_OWN_PATH_VALUES = {"rename_persona": {"persona_id": "2"}, "delete_persona": {"persona_id": "2"}}

_BODIES = {
    "record_gesture": {
        "actor": {"member_id": "example-member", "name": "Zoe"},
        "target": "Tomori",
        "action": "hug",
        "reason": "cited a source",
    },
    "prune": {"filter": {"q": "pizza"}, "dry_run": True},
    "approve_held": {"ids": ["4"], "dry_run": True},
    "discard_held": {"ids": ["1"], "dry_run": True},
    "set_switch": {"enabled": True},
    "set_capability": {"enabled": True},
    "make_rule": {"kind": "words", "words": ["*scam*"], "allow": ["scampi"]},
    "set_alerts": {"webhook_url": f"{settings.DISCORD_URL}/api/webhooks/9000000000000000000/your-token"},
    "ensure_server": {"name": "Demo server"},
    "ensure_persona": {"name": "Emi"},
    "rename_persona": {"name": "Drowsy Tomori"},
}


def add_samples(document: dict[str, Any]) -> None:
    """Puts them into an OpenAPI document. Without one, Swagger UI makes up a value for every field."""
    for operations in document["paths"].values():
        for operation in operations.values():
            name = operation["operationId"]
            values = _PATH_VALUES | _OWN_PATH_VALUES.get(name, {})
            for parameter in operation["parameters"]:
                if parameter["in"] == "path" and parameter["name"] in values:
                    parameter["example"] = values[parameter["name"]]
            if name in _BODIES:
                operation["requestBody"]["content"]["application/json"]["example"] = _BODIES[name]
