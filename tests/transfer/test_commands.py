import io
import json

import pytest
from django.core.management import CommandError, call_command

from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.ledger.models import Change
from tests.support import bot
from tests.support.processes import manage
from tests.transfer.moving import exported

pytestmark = pytest.mark.usefixtures("tomori")


@pytest.fixture
def run(server):
    def command(name, *arguments):
        out = io.StringIO()
        call_command(name, "--server", server.server_disc_id, *map(str, arguments), stdout=out)
        return out.getvalue()

    return command


@pytest.fixture
def file(tmp_path):
    return tmp_path / "feedback.csv"


def test_export_prints_json_for_the_server_or_one_persona(run, server, tomori, ada):
    bot.row(tomori, ada, "しりとり")
    bot.row(bot.persona(server, "Nerine"), ada, "other")
    assert run("export_conditioning").encode() == exported(server)
    (row,) = json.loads(run("export_conditioning", "--persona", "tomori"))["rows"]
    assert row["reason"] == "しりとり"


def test_export_takes_the_format_from_the_output_files_name(run, server, tomori, ada, file):
    bot.row(tomori, ada)
    run("export_conditioning", "--output", file)
    assert file.read_bytes() == exported(server, "csv")


@pytest.mark.standalone
@pytest.mark.commits
def test_both_commands_work_on_a_console_that_is_not_utf8(server, tomori, ada, file):
    row = bot.row(tomori, ada, "しりとり")
    console = {"PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    printed = manage("export_conditioning", "--server", server.server_disc_id, "--format", "csv", **console)
    file.write_text(printed.stdout, encoding="utf-8")
    bot.delete(row)
    assert manage("import_conditioning", "--server", server.server_disc_id, file, **console).returncode == 0
    assert bot.reasons() == ["しりとり"]


def test_a_dry_run_prints_the_diff_and_writes_nothing(run, file, least_csv):
    file.write_bytes(least_csv("was kind"))
    assert "+ - [Tomori was hugged by Ada. Reason: `was kind`]" in run(
        "import_conditioning", file, "--dry-run"
    )
    assert bot.reasons() == []
    assert not Change.objects.exists()


def test_import_prints_its_change_last_and_a_second_changes_nothing(run, file, least_csv):
    file.write_bytes(least_csv("was kind", persona="Nobody"))
    first, second = (run("import_conditioning", file, "--persona", "Tomori") for _ in range(2))
    assert first.splitlines()[-1] == str(Change.objects.get().pk)
    assert "nothing new" in second
    assert bot.reasons() == ["was kind"]


@pytest.mark.standalone
def test_an_unclear_file_is_imported_only_with_an_encoding(run, file, least_csv):
    file.write_bytes(least_csv("añade").decode().encode("cp1252"))
    with pytest.raises(CommandError, match=r"(?s)line 2 is the first .*--encoding cp1252 +añade\n"):
        run("import_conditioning", file)
    assert bot.reasons() == []
    assert "read as Windows-1252" in run("import_conditioning", file, "--encoding", "cp1252")
    assert bot.reasons() == ["añade"]


@pytest.mark.standalone
def test_a_fresh_install_takes_a_backup_whole(run, server, tomori, ada, file):
    bot.row(tomori, ada)
    file.write_bytes(exported(server))
    block = bot.block(tomori)
    bot.wipe()

    dry_run = run("import_conditioning", file, "--dry-run")
    assert f"It creates the server {server.server_disc_id}." in dry_run
    assert "+ - [Tomori was hugged by Ada. Reason: `was kind`]" in dry_run
    assert not Server.objects.exists()

    run("import_conditioning", file)
    assert bot.block(Persona.objects.get()) == block


@pytest.mark.standalone
def test_another_id_creates_a_server_only_when_asked(server, tomori, ada, file):
    bot.row(tomori, ada)
    file.write_bytes(exported(server))
    with pytest.raises(CommandError, match=r"no server with the id 'new'.*--create-missing"):
        call_command("import_conditioning", file, "--server", "new")
    call_command("import_conditioning", file, "--server", "new", "--create-missing")
    assert "hugged by Ada" in bot.block(Persona.objects.get(server__server_disc_id="new"))


@pytest.mark.standalone
def test_a_backup_brings_back_an_erased_member_only_when_asked(run, server, tomori, ada, bo, file):
    bot.row(tomori, ada)
    bot.row(tomori, bo)
    file.write_bytes(exported(server))
    bot.delete(ada)
    with pytest.raises(CommandError, match="add --create-missing"):
        run("import_conditioning", file)


@pytest.mark.attached
def test_nobody_is_created_in_the_bots_database(run, file):
    with pytest.raises(CommandError, match="only standalone"):
        run("import_conditioning", file, "--create-missing")


def test_each_bad_row_is_printed_and_nothing_is_written(run, file, least_csv):
    file.write_bytes(least_csv("fine") + b"\nTomori,hug,x,404\nTomori,hug,x,1.4E+18")
    with pytest.raises(
        CommandError, match=r"2 problems.\nRow 3, actor_id: .*unknown.*\nRow 4, actor_id: .*rounded"
    ):
        run("import_conditioning", file)
    assert bot.reasons() == []


def test_a_path_that_cannot_be_opened_is_named(run, file):
    with pytest.raises(CommandError, match=r"Cannot read .*feedback\.csv"):
        run("import_conditioning", file)
    with pytest.raises(CommandError, match=r"Cannot write .*feedback\.csv"):
        run("export_conditioning", "--output", file / "inside")
