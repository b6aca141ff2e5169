"""Lists what this version offers to its users, in a form that can be compared with a release's.

A listing maps the name of each thing to what it `has` and what it `needs` from its user. A later version
may have more and need less. The files in `offered_by_1_1_0` were made in a checkout of that release:

    PYTHONPATH=. DJANGO_SETTINGS_MODULE=tests.settings python PATH/TO/offers.py FOLDER
"""

import argparse
import json
import re
import sys
from pathlib import Path

import django
from django.core.management import get_commands, load_command_class
from django.test import Client
from django.urls import URLResolver, get_resolver

from project.environment import NAMES

APP = "conditioning_admin"


def thing(has=(), needs=()):
    return {"has": sorted(set(has)), "needs": sorted(set(needs))}


def losses(released, current):
    """A sentence for each way in which something that worked with `released` could fail with `current`."""
    found = []
    for name, before in released.items():
        if name not in current:
            found.append(f"{name} is gone")
            continue
        for lost in sorted(set(before["has"]) - set(current[name]["has"])):
            found.append(f"{name} has lost {lost}")
        for added in sorted(set(current[name]["needs"]) - set(before["needs"])):
            found.append(f"{name} now needs {added}")
    return found


def addresses(resolver=None, prefix="/"):
    """A variable part is `<>`, since no user sees its name."""
    listing = {}
    for entry in (resolver or get_resolver()).url_patterns:
        path = prefix + re.sub(r"<[\w:]+>", "<>", str(entry.pattern))
        if isinstance(entry, URLResolver):
            listing.update(addresses(entry, path))
        else:
            listing[path] = thing()
    return listing


def settings():
    return {name: thing() for name in NAMES}


def commands():
    listing = {}
    for name, app in get_commands().items():
        if app == APP:
            listing.update(_parser(name, load_command_class(app, name).create_parser("manage.py", name)))
    return listing


def _parser(name, parser):
    listing = {}
    has, needs = [], []
    position = 0
    for action in parser._actions:
        spellings = action.option_strings
        if not spellings:
            position += 1
            spellings = [f"argument {position}"]
        has.extend(spellings)
        if action.required:
            needs.append(spellings[0])
        for choice in action.choices or ():
            has.append(f"{spellings[0]} {choice}")
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                listing.update(_parser(f"{name} {word}", subparser))
    listing[name] = thing(has, needs)
    return listing


def openapi_document():
    return Client().get("/api/v1/openapi.json").json()


def _save(path, listing):
    lines = [f"{json.dumps(name)}: {json.dumps(listing[name])}" for name in sorted(listing)]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main(folder):
    django.setup()
    _save(folder / "addresses.json", addresses())
    _save(folder / "settings.json", settings())
    _save(folder / "commands.json", commands())
    (folder / "openapi.json").write_text(json.dumps(openapi_document()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
