"""The address of a group's page."""

from conditioning_admin.prompt.rows import Group, Row


def group_link(home_url: str, group: Group, row: Row) -> str:
    """The group's URL. It names `row`, and another row if it has one, in case the bot deletes the first."""
    url = f"{home_url}groups/{row.id}/"
    for other in group.rows:
        if other.id not in (None, row.id):
            return f"{url}?or={other.id}"
    return url
