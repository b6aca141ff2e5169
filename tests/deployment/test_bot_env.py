"""BOT_ENV_FILE gives the connection that the bot itself makes."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from conditioning_admin.management.diagnosis import bot_problem
from project import bot_env


@pytest.fixture
def database_from(tmp_path):
    def read(*lines):
        (tmp_path / ".env").write_text("\n".join(lines), encoding="utf-8", errors="surrogateescape")
        return bot_env.database(tmp_path)

    return read


@pytest.fixture
def attach(cluster, database_from, monkeypatch, settings):
    """Points the dashboard at the file's database, and gives what `serve` would refuse it for."""
    settings.BOT_SETTING = "BOT_ENV_FILE"
    ours = connections["bot"]
    pool = ours.settings_dict["OPTIONS"]["pool"]

    def problem(*lines):
        database = database_from(f"POSTGRES_PORT={cluster.port}", "POSTGRES_PASSWORD=bot-secret", *lines)
        database["OPTIONS"]["pool"] = pool
        for name, value in database.items():
            monkeypatch.setitem(ours.settings_dict, name, value)
        ours.close()
        ours.close_pool()
        return bot_problem()

    yield problem
    ours.close()
    ours.close_pool()
    monkeypatch.undo()


def ask(statement):
    with connections["bot"].cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0]


def certificate_and_key(host):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    builder = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=1,
        not_valid_before=datetime.now(UTC) - timedelta(days=1),
        not_valid_after=datetime.now(UTC) + timedelta(days=1),
    )
    pem = serialization.Encoding.PEM
    key_bytes = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem), key_bytes


@pytest.mark.parametrize(
    ("written", "password"),
    [
        (r"pa\$word1", "pa$word1"),
        (r'"pa\$word1"', "pa$word1"),
        (r"'pa\$word1'", "pa$word1"),
        ("${OTHER}", "se$cret"),
        ("a-${CHAINED}-z", "a-se$cret-z"),
        ("$OTHER", "se$cret"),
        (r"\${OTHER}", "${OTHER}"),
        ("${NOT_SET:-usual}", "usual"),
        ("a${NOT_SET}z", "az"),
        ("${FROM_THE_SHELL}", "exported"),
        (r"a\$b\$", r"a$b\$"),
        ("pa$word1", "pa$word1"),
        (r"back\slash$", r"back\slash$"),
    ],
)
def test_dollar_signs_and_references_are_read_as_the_bot_reads_them(
    database_from, monkeypatch, written, password
):
    monkeypatch.setenv("FROM_THE_SHELL", "exported")
    others = [r"OTHER=se\$cret", "CHAINED=${OTHER}", 'UNRELATED="never closed']
    assert database_from(*others, f"POSTGRES_PASSWORD={written}")["PASSWORD"] == password


def test_values_that_refer_to_each_other_are_refused(database_from):
    with pytest.raises(ImproperlyConfigured, match="POSTGRES_PASSWORD refers to"):
        database_from("POSTGRES_PASSWORD=${A}", "A=${B}${B}", "B=${A}")


@pytest.mark.parametrize(
    "lines", [["# caf\udce9", "POSTGRES_PASSWORD=sésame"], ["POSTGRES_PASSWORD=sésame # \udcff"]]
)
def test_a_damaged_comment_does_not_spoil_a_password(database_from, lines):
    assert database_from(*lines, "OTHER=\udce9!")["PASSWORD"] == "sésame"


@pytest.mark.parametrize(
    ("written", "cause"), [("s\udce9same", "Line 2 .* is not UTF-8"), ("${OTHER}", "refers to .* not UTF-8")]
)
def test_a_password_that_is_not_utf8_is_refused_and_not_shown(database_from, written, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        database_from("OTHER=s\udce9same", f"POSTGRES_PASSWORD={written}")
    assert "same" not in str(refusal.value)


def test_a_file_in_utf16_is_refused_since_the_bot_cannot_read_it(tmp_path):
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=secret", encoding="utf-16")
    with pytest.raises(ImproperlyConfigured, match="saved as UTF-8"):
        bot_env.database(tmp_path)


def test_the_default_user_is_the_bots(database_from):
    assert database_from("POSTGRES_PASSWORD=secret")["USER"] == "postgres"


@pytest.mark.parametrize(
    ("lines", "sslmode"),
    [
        ([], None),
        (["RUN_ENV=development"], None),
        (["RUN_ENV=production"], "verify-full"),
        (["RUN_ENV=production", "POSTGRES_HOST=/run/postgresql"], None),
        (["RUN_ENV=production", "TEST_PRODUCTION=true"], None),
        (["RUN_ENV=production", "TEST_PRODUCTION=true", "POSTGRES_HOST=::1"], None),
        (["RUN_ENV=production", "TEST_PRODUCTION=true", "POSTGRES_HOST=db.example.org"], "verify-full"),
    ],
)
def test_tls_is_demanded_exactly_when_the_bot_demands_it(database_from, lines, sslmode):
    assert database_from("POSTGRES_PASSWORD=secret", *lines)["OPTIONS"].get("sslmode") == sslmode


def test_a_missing_certificate_file_is_named(database_from):
    with pytest.raises(ImproperlyConfigured, match=r"POSTGRES_CA_CERT_PATH .* not a file"):
        database_from("POSTGRES_PASSWORD=secret", "RUN_ENV=production", "POSTGRES_CA_CERT_PATH=gone.pem")


@pytest.mark.attached
def test_a_docker_users_file_that_names_no_user_attaches(attach):
    assert attach() is None
    assert ask("SELECT current_user") == "tomori"


@pytest.mark.attached
def test_a_password_that_is_right_only_as_written_attaches(attach, cluster):
    with cluster.connect() as connection:
        connection.execute("CREATE ROLE literal LOGIN SUPERUSER PASSWORD 'a${b}c'")
    assert attach("POSTGRES_USER=literal", "POSTGRES_PASSWORD='a${b}c'") is None


@pytest.mark.attached
def test_a_docker_user_with_the_wrong_user_is_told_what_to_set(attach):
    assert "BOT_DATABASE_URL=postgres://tomori:PASSWORD@localhost:15432" in attach("POSTGRES_USER=postgres")


@pytest.mark.attached
def test_in_production_only_a_trusted_certificate_for_that_host_will_do(attach, cluster, tmp_path):
    certificate, key = certificate_and_key("localhost")
    (tmp_path / "authority.pem").write_bytes(certificate)
    production = ["POSTGRES_USER=tomori", "RUN_ENV=production"]
    trusting = [*production, "POSTGRES_CA_CERT_PATH=authority.pem"]

    assert "does not support SSL" in attach(*trusting, "POSTGRES_HOST=127.0.0.1")
    with cluster.with_tls(certificate, key):
        assert "certificate verify failed" in attach(*production, "POSTGRES_HOST=127.0.0.1")
        assert "does not match host name" in attach(*trusting, "POSTGRES_HOST=127.0.0.1")
        assert attach(*trusting) is None
        assert ask("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
