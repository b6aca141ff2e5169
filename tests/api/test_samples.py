"""What the reference and the manual offer for copying works as it is."""

import os
import subprocess
import sys

import pytest

from conditioning_admin.bot.models import Server
from conditioning_admin.demo import services as demo_services
from tests.api.calls import Api
from tests.api.test_access import NEEDS, OPERATE, all_operations, is_deleting_the_persona
from tests.support import bot
from tests.support.processes import ROOT


def test_every_sample_of_the_reference_succeeds_on_a_fresh_demo(operator_api):
    bot.sql("DELETE FROM sqlite_sequence WHERE name NOT LIKE '%%apikey'", [])
    demo_services.load()
    demo_api = Api.on(Server.objects.get())
    failed = {}
    for method, path, operation in sorted(all_operations(), key=is_deleting_the_persona):
        name = operation["operationId"]
        values = {one["name"]: one["example"] for one in operation["parameters"] if "example" in one}
        if name == "undo":
            values["change_id"] = demo_api.get("changes", kind="unpin")["changes"][0]["id"]
        body = None
        if "requestBody" in operation:
            body = operation["requestBody"]["content"]["application/json"]["example"]
        if "/lessons/" in path:
            ids = [lesson["id"] for lesson in demo_api.get("personas/1/lessons")["lessons"]]
            values["lesson_id"] = ids[0]
            body = body and {"ids": [one for one in ids if one.startswith("reward")][:2]}

        api = operator_api if NEEDS[name] == OPERATE else demo_api
        reply = api.call(method, path.format(**values), body)
        if reply.status_code not in (200, 201):
            failed[name] = reply.text
    assert failed == {}


@pytest.mark.commits
def test_the_ten_line_example_records_a_gesture_and_prints_the_block(live_server, api, tomori):
    example = ROOT / "docs" / "examples" / "first_gesture.py"
    environment = os.environ | {"API": f"{live_server.url}/api/v1", "KEY": api.secret}
    printed = subprocess.check_output([sys.executable, example], env=environment, text=True)
    assert printed.endswith("- [Tomori was thanked by Zoe. Reason: `was clear`]\n")
    assert len(example.read_text().splitlines()) <= 10
