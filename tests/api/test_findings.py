from conditioning_admin.permissions.authors import Author
from conditioning_admin.review import dismissing
from conditioning_admin.review.queries import review_of
from tests.api.calls import failure
from tests.review.test_findings import TRICK
from tests.support import bot


def kinds(api, **query):
    return [finding["kind"] for finding in api.get("findings", **query)["findings"]]


def test_a_finding_names_its_groups_and_who_is_behind_it(api, tomori, ada):
    row = bot.row(tomori, ada, TRICK)
    bot.row(bot.persona(bot.server()), ada, "## on another server")
    [finding] = api.call("GET", "findings").json()["findings"]
    assert finding == {
        "kind": "trick",
        "severity": "serious",
        "in_prompt": True,
        "reasons": [TRICK],
        "group_ids": [str(row.pk)],
        "persona_ids": [str(tomori.pk)],
        "actors": [
            {"member_id": ada.user_disc_id, "persona_id": None, "name": "Ada", "filter_id": f"u{ada.pk}"}
        ],
        "signs": ["escape", "speaker", "order"],
        "names": [],
    }


def test_findings_are_filtered_and_paged(api, server, tomori, aoi, ada):
    bot.rows(tomori, ada, "abcdef")
    bot.row(aoi, ada, TRICK)
    assert kinds(api) == ["hogging", "trick"]
    assert kinds(api, severity="serious") == ["hogging", "trick"]
    assert kinds(api, kind="hogging") == ["hogging"]
    assert kinds(api, persona_id=aoi.pk) == ["trick"]
    assert api.get("findings", page_size=1)["next_page"] == 2
    assert kinds(api, page_size=1, page=2) == ["trick"]
    dismissing.dismiss(server.server_disc_id, review_of(server).open[0].marks, Author.shell())
    assert kinds(api) == ["trick"]
    assert kinds(api, dismissed="true") == ["hogging"]


def test_no_finding_is_minor(api, tomori, ada):
    bot.row(tomori, ada, TRICK)
    assert kinds(api, severity="minor") == []


def test_another_servers_persona_is_not_found(api, tomori):
    reply = api.call("GET", "findings", persona_id=bot.persona(bot.server()).pk)
    assert failure(reply) == (404, "unknown_persona", "persona_id")
