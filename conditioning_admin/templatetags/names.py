from django import template

from conditioning_admin.queries.discord_cache import Answers
from conditioning_admin.views.names import lookup_url

register = template.Library()


@register.simple_tag(takes_context=True)
def missing_names_url(context: template.Context) -> str:
    """Where to fetch the names that this page lacks. Empty when it lacks none."""
    directory, place = context.get("directory"), context.get("place")
    answers = directory.answers if directory else Answers()
    servers = [f"server:{one}" for one in context.get("server_ids") or ([place.discord_id] if place else [])]
    answers.expect(servers)
    for question in servers:
        answers.get(question)
    return lookup_url(context["request"], answers.wanted) if answers.wanted else ""
