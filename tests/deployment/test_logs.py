import logging

import pytest

from project.logs import Formatter, OnceAMinute


@pytest.mark.parametrize(
    ("written", "logged"),
    [
        ("Forbidden: /auth/invitation/abc123/", "Forbidden: /auth/invitation/[hidden]/"),
        (
            "GET /auth/discord/callback/?code=abc&state=d-f",
            "GET /auth/discord/callback/?code=[hidden]&state=[hidden]",
        ),
        ("POST /api/webhooks/1234/a-B_c", "POST /api/webhooks/1234/[hidden]"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer [hidden]"),
        ("postgres://bot:hunter2@db/tomodb", "postgres://bot:[hidden]@db/tomodb"),
        ("Invalid header: Bot the-bots-token", "Invalid header: Bot [hidden]"),
    ],
)
def test_secrets_are_taken_out_even_from_a_traceback(settings, written, logged):
    settings.DISCORD_BOT_TOKEN = "the-bots-token"
    record = logging.makeLogRecord({"msg": written, "exc_info": (ValueError, ValueError(written), None)})
    assert Formatter().format(record) == f"{logged}\nValueError: {logged}"


def test_a_repeated_message_is_logged_once_a_minute():
    once = OnceAMinute()
    logged = []
    for second in range(1000, 1130):
        if once.filter(logging.makeLogRecord({"msg": "error connecting", "created": second})):
            logged.append(second)
    assert logged == [1000, 1060, 1120]
