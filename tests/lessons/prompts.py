"""What the bot's table says, read without the dashboard's help."""

from tests.support import bot


def newest_first(kind="reward"):
    rows = [row for row in bot.all_rows() if row["conditioning_type"] == kind]
    return sorted(rows, key=lambda row: row["updated_at"], reverse=True)


def chosen(kind="reward"):
    return sorted(row["reason_text"] for row in newest_first(kind) if 3000 < row["updated_at"].year < 4000)


def in_prompt(kind="reward"):
    groups = {}
    for row in newest_first(kind):
        groups.setdefault((row["action_key"], row["reason_normalized"]), row["reason_text"])
    return list(groups.values())[:10]
