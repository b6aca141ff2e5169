"""What must hold on every page at once."""

import pytest
from django.core.management import call_command

from conditioning_admin.models.changes import Change
from tests.support import bot
from tests.support.pages import confirm, counting_queries, persona_url, server_url
from tests.support.tour import every_page


def query_counts(client, urls):
    counts = {}
    for url in urls:
        client.get(url)
        with counting_queries() as statements:
            assert client.get(url).status_code == 200, url
        counts[url] = len(statements)
    return counts


def grow(client, server, tomori, size):
    for _ in range(size):
        number = bot.number()
        member, persona = (
            bot.user(f"Member {number}"),
            bot.persona(bot.server() if number % 2 else server, f"P{number}"),
        )
        for target in (tomori, persona):
            bot.rows(target, member, [f"own {number}", f"pruned {number}", "shared"])
            bot.row(target, persona, f"rude {number}", "bonk")
        bot.row(tomori, member, "orphaned", persona_lineage_id=number + 500)
        confirm(
            client, client.post(persona_url(tomori, "prune/"), {"matching": "all", "q": f"pruned {number}"})
        )


def test_no_pages_query_count_grows_with_its_rows(client_for, server, tomori):
    operator = client_for("operator")
    grow(operator, server, tomori, 2)
    urls = every_page(operator, server, tomori)
    assert len(urls) > 15
    few = query_counts(operator, urls)
    grow(operator, server, tomori, 14)
    assert {url: count for url, count in query_counts(operator, urls).items() if count > few[url]} == {}


SCHEMA = """
    SELECT 'relation', relname::text, relkind::text FROM pg_class WHERE oid >= 16384 AND relkind <> 't'
    UNION ALL SELECT 'column', attrelid::regclass::text, attname || ' ' || format_type(atttypid, atttypmod)
        FROM pg_attribute WHERE attrelid >= 16384
    UNION ALL SELECT 'constraint', conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT 'trigger', tgname, tgrelid::regclass::text FROM pg_trigger
    UNION ALL SELECT 'function', proname, '' FROM pg_proc WHERE oid >= 16384
    UNION ALL SELECT 'schema', nspname, '' FROM pg_namespace
    ORDER BY 1, 2, 3
"""


@pytest.mark.attached
def test_the_bots_schema_is_the_same_after_migrating_serving_and_using_every_page(
    cluster, client_for, server, tomori
):
    before = bot.sql(SCHEMA)
    operator = client_for("operator")
    grow(operator, server, tomori, 2)
    assert bot.sql(SCHEMA) == before
