import io
import json
import os

import pytest
from django.core.management import CommandError, call_command

from tests.support import bot
from tests.support.processes import manage


@pytest.fixture
def run(server, tomori):
    """Returns what went to standard output and standard error."""

    def run(name, *arguments):
        out, errors = io.StringIO(), io.StringIO()
        where = [] if name == "undo" else ["--server", server.server_disc_id, "--persona", " tomori"]
        call_command(name, *where, *arguments, stdout=out, stderr=errors)
        return out.getvalue(), errors.getvalue()

    return run


def test_render_context_prints_the_block_raw_or_with_names_or_as_an_item(run, tomori, ada):
    bot.row(tomori, ada)
    assert run("render_context")[0].endswith("- [Tomori was hugged by Ada. Reason: `was kind`]\n")
    assert f"by <@{ada.user_disc_id}>." in run("render_context", "--raw")[0]
    assert json.loads(run("render_context", "--json")[0]) == {
        "role": "system",
        "metadataTag": "KNOWLEDGE_SERVER_CONDITIONING",
        "parts": [{"type": "text", "text": bot.block(tomori)}],
    }


def test_with_no_block_the_reason_goes_to_standard_error(run):
    out, errors = run("render_context")
    assert out == ""
    assert "Nobody has rewarded" in errors
    assert run("render_context", "--json")[0] == "null\n"


@pytest.mark.commits
def test_output_is_utf_8_whatever_the_consoles_code_page(server, tomori, ada):
    bot.row(tomori, ada, "しりとり 🎉")
    done = manage(
        "render_context", "--server", server.server_disc_id, "--persona", "Tomori", PYTHONIOENCODING="cp1252"
    )
    assert done.stdout == bot.block(tomori) + "\n"


def test_an_unknown_persona_or_server_is_named(run):
    with pytest.raises(CommandError, match=r"no persona named 'Tomo'. It has: 'Tomori'"):
        run("render_context", "--persona", "Tomo")
    with pytest.raises(CommandError, match="no server with the id '42'"):
        run("render_context", "--server", "42")


def test_prune_prints_the_diff_and_then_the_id_that_undoes_it(run, tomori, ada):
    bot.rows(tomori, ada, ["good joke", "bad advice"])
    rows = bot.all_rows()
    assert (
        "- - [Tomori was hugged by Ada. Reason: `good joke`]"
        in run("prune", "--search", "JOKE", "--dry-run")[0]
    )
    assert bot.all_rows() == rows
    change_id = run("prune", "--search", "JOKE")[0].split()[-1]
    assert bot.reasons() == ["bad advice"]
    run("undo", change_id)
    assert bot.all_rows() == rows


def test_undo_last_goes_back_one_change_at_a_time(run, server, tomori, ada):
    bot.rows(tomori, ada, ["one", "two"])
    run("prune", "--search", "one")
    run("prune", "--search", "two")
    for expected in (["two"], ["one", "two"]):
        run("undo", "--last", "--server", server.server_disc_id)
        assert bot.reasons() == expected
    with pytest.raises(CommandError, match="no change that can be undone"):
        run("undo", "--last", "--server", server.server_disc_id)


@pytest.mark.parametrize("search", ["", " ", "\ufeff"])
def test_an_empty_search_prunes_nothing(run, tomori, ada, search):
    bot.row(tomori, ada)
    with pytest.raises(CommandError, match="--all"):
        run("prune", "--search", search)


def test_a_reason_cannot_send_escape_codes_to_the_terminal(run, tomori, ada):
    bot.row(tomori, ada, "\x1b[2Jgone")
    assert "`\\x1b[2Jgone`" in run("prune", "--all", "--dry-run")[0]


@pytest.mark.parametrize("unbuffered", ["1", None])
@pytest.mark.commits
def test_a_closed_pipe_ends_a_command_with_one_line(server, tomori, ada, unbuffered):
    bot.row(tomori, ada)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = manage(
            "export_conditioning", "--server", server.server_disc_id, stdout=pipe, PYTHONUNBUFFERED=unbuffered
        )
    assert done.returncode == 1
    assert done.stderr == "Stopped, because the output was closed before its end.\n"
