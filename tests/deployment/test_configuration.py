import os
import re
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ImproperlyConfigured

from project import environment
from tests.support.processes import ROOT, manage

BOT = "postgres://bot:hunter2-secret@127.0.0.1:1/tomodb"


@pytest.fixture
def configure(monkeypatch, tmp_path):
    """The settings that an environment gives. Nothing connects."""

    def settings(**variables):
        monkeypatch.setattr(os, "environ", {"IGNORE_DOTENV": "1", "DATA_DIR": str(tmp_path), **variables})
        try:
            return runpy.run_path(str(ROOT / "project" / "settings.py"))
        finally:
            monkeypatch.undo()

    return settings


@pytest.mark.parametrize(
    "variables",
    [
        {"BASE_URL": "bot.example.org"},
        {"BASE_URL": "https://example.org/dashboard"},
        {"BASE_URL": "https://me:hunter2-secret@example.org"},
        {"BASE_URL": "http://example.org:99999"},
        {"BOT_DATABASE_URL": "mysql://bot:hunter2-secret@db/tomodb"},
        {"BOT_DATABASE_URL": "postgres://bot:hunter2#secret@db/tomodb"},
        {"BOT_DATABASE_URL": "postgres://bot:12/hunter2@db/tomodb"},
        {"BOT_DATABASE_URL": "postgres://bot:hunter2-secret@db"},
        {"BOT_ENV_FILE": "missing.env"},
        {"BOT_ENV_FILE": str(ROOT / "pyproject.toml")},
        {"BOT_ENV_FILE": ".env", "BOT_DATABASE_URL": BOT},
        {"BOT_TIME_ZONE": "Tokyo", "BOT_DATABASE_URL": BOT},
        {"BOT_TIME_ZONE": "UTC"},
        {"DATABASE_URL": BOT.replace("127.0.0.1", "localhost"), "BOT_DATABASE_URL": BOT},
        {"DATA_DIR": str(ROOT / "manage.py" / "data")},
        {"DISCORD_CLIENT_SECRET": "hunter2-secret"},
        {"EXTRA_ACTIONS": "reward:cheer:cheered", "BOT_DATABASE_URL": BOT},
        {"READ_ONLY": "maybe"},
        {"UNDO_DAYS": "9" * 12},
        {"WORKERS": "0"},
    ],
    ids=str,
)
def test_a_setting_that_cannot_work_is_named_in_one_line_without_its_secret(configure, variables):
    with pytest.raises(ImproperlyConfigured, match=next(iter(variables))) as refusal:
        configure(**variables)
    assert not re.search("hunter2|\n", str(refusal.value))


def test_a_command_prints_that_line_and_nothing_else():
    result = manage("serve", READ_ONLY="maybe")
    assert result.returncode == 1
    assert result.stderr == "READ_ONLY is 'maybe'. Set it to true or false.\n"


def test_a_command_before_migrating_says_to_migrate(tmp_path):
    [line] = manage("demo", DATA_DIR=tmp_path).stderr.splitlines()
    assert line.endswith("Run: scripts/manage migrate")


@pytest.mark.parametrize(
    ("typed", "origin", "host"),
    [
        ("HTTPS://Bot.Example.org:443/", "https://bot.example.org", "bot.example.org"),
        ("http://[2001:db8::1]:8000", "http://[2001:db8::1]:8000", "[2001:db8::1]"),
    ],
)
def test_base_url_is_read_as_a_browser_would_send_it(configure, typed, origin, host):
    found = configure(BASE_URL=typed)
    assert found["CSRF_TRUSTED_ORIGINS"] == [origin]
    assert found["ALLOWED_HOSTS"][-1] == host


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("written", "password"),
    [("p@ss/w#rd$1", "p@ss/w#rd$1"), ('"a b # c\\n" # note', "a b # c\\n"), (" sésame  # note", "sésame")],
)
def test_the_bots_env_file_gives_only_its_database(configure, tmp_path, encoding, written, password):
    lines = [
        "export POSTGRES_PORT = 15432",
        "READ_ONLY=true",
        "not a setting",
        f"POSTGRES_PASSWORD={written}",
    ]
    (tmp_path / "bot.env").write_bytes("\r\n".join(lines).encode(encoding))
    found = configure(BOT_ENV_FILE=str(tmp_path / "bot.env"))
    database = found["DATABASES"]["bot"]
    assert database["PORT"] == 15432
    assert database["PASSWORD"] == password
    assert database["NAME"] == "tomodb"
    assert not found["READ_ONLY"]


def test_our_env_file_yields_to_the_environment_and_its_paths_start_beside_it(monkeypatch, tmp_path):
    (tmp_path / ".env").write_text("UNDO_DAYS=1\nWORKERS=3\nDATA_DIR=kept\nPATH=/nowhere\n")
    monkeypatch.setattr(os, "environ", {"UNDO_DAYS": "2"})
    environment.load(tmp_path / ".env")
    assert os.environ == {"UNDO_DAYS": "2", "WORKERS": "3", "DATA_DIR": str(tmp_path / "kept")}


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("DATA_DIR=/sésame".encode("utf-16"), "/sésame"),
        ("DATA_DIR=/the owner’s files".encode("cp1252"), "/the owner’s files"),
        ("# 保存する場所です\nDATA_DIR=/ダッシュボード".encode("cp932"), "/ダッシュボード"),
        (b"# bro\xe9ken\n" + "DATA_DIR=/sésame".encode(), "/sésame"),
        ("# 保存する場所です\n".encode("cp932") + "DATA_DIR=/sésame".encode(), "/sésame"),
    ],
)
def test_our_env_file_is_read_rightly_whatever_its_comments_hold(monkeypatch, tmp_path, content, value):
    (tmp_path / ".env").write_bytes(content)
    monkeypatch.setattr(os, "environ", {})
    environment.load(tmp_path / ".env")
    assert os.environ == {"DATA_DIR": value}


@pytest.mark.parametrize("value", ["dzień".encode("cp1250"), "sésame".encode() + b"\xe9"])
def test_a_value_of_ours_in_an_unclear_encoding_is_refused_by_its_line(monkeypatch, tmp_path, value):
    (tmp_path / ".env").write_bytes(b"WORKERS=3\nDATA_DIR=" + value + b"\n")
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(ImproperlyConfigured, match=r"Line 2 .* is not UTF-8"):
        environment.load(tmp_path / ".env")


def test_all_who_start_at_once_get_the_same_secret_key(tmp_path):
    with ThreadPoolExecutor(16) as pool:
        [key] = set(pool.map(environment.kept_secret_key, [tmp_path] * 64))
    assert len(key) >= 50


def test_the_docs_list_every_setting_with_its_real_default(configure):
    page = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([A-Z_]+)` \| ([^|]*) \|", page, re.MULTILINE))
    assert sorted(rows) == sorted(environment.NAMES)
    documented = {name: cell.strip("`") for name, cell in rows.items() if re.fullmatch("`[^`]+`", cell)}
    usual, spelled_out = configure(), configure(**documented)
    assert [name for name in usual if name.isupper() and usual[name] != spelled_out[name]] == []


def test_the_example_file_has_every_setting():
    listed = re.findall(r"^# ?([A-Z_]+)=", (ROOT / ".env.example").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted([*environment.NAMES, "BOT_NETWORK"])
