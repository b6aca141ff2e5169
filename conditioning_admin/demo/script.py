"""Turns `fortnight.toml` into gestures, the same ones every time."""

import tomllib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from conditioning_admin.prompt.bot_rules import BOT_ACTIONS, Action, ActionText

SCRIPT = tomllib.loads(Path(__file__).with_name("fortnight.toml").read_text(encoding="utf-8"))


class Given(NamedTuple):
    ago: timedelta
    lineage: int
    actor: str
    action: Action
    reason: str
    food: str | None


def gestures(scenes: list[dict[str, Any]]) -> Iterator[Given]:
    """Each reason has a seed of its own, so that editing one leaves the others as they are."""
    for scene in scenes:
        lineage = SCRIPT["lineages"][scene.get("to", "Tomori")]
        circle = scene.get("by", "regulars")
        actors = SCRIPT["circles"].get(circle, [circle])
        for reason, times in scene["reasons"].items():
            random = Random(f"{lineage} {circle} {reason}")
            # The first three differ, so that a lesson given three times has three members behind it.
            givers = random.sample(actors, min(3, times, len(actors)))
            givers += random.choices(actors, k=times - len(givers))
            for actor in givers:
                action = BOT_ACTIONS[random.choice(scene["actions"].split())]
                food = random.choice(SCRIPT["foods"]) if action.text is ActionText.REQUIRED else None
                ago = timedelta(hours=random.uniform(*scene["hours_ago"]))
                yield Given(ago, lineage, actor, action, reason, food)
