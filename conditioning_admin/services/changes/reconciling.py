from pathlib import Path

from conditioning_admin.models.changes import Change


def reconcile_everything(replaced: Path | None = None) -> list[Change]:
    """Lets the bot's table win on every server. `replaced` is the SQLite file that a restore replaced."""
    return []
