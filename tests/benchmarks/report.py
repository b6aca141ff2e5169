"""Prints the benchmark's figures as Markdown."""

SMALL, MEDIUM, LARGE = 1, 2, 3
"""Serial ids of servers in `large.sql`."""
SIZES = {SMALL: 1_000, MEDIUM: 10_000, LARGE: 100_000}
SIZE_HEADINGS = {server_id: f"{rows:,} rows" for server_id, rows in SIZES.items()}


def discord_id(server_id):
    return str(1500000000000000000 + server_id)


def table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n|{' --- |' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def targets_table(verdicts):
    """Takes what `at_least`, `at_most` and `not_measured` return."""
    if verdicts:
        table(["Measure", "Target", "Found", "Result"], verdicts)


def at_least(what, found, target):
    return [what, f"at least {target}×", f"{found:.2f}×", _result(found >= target)]


def at_most(what, found, target, unit="×"):
    figure = f"{found:.2f}" if unit == "×" else f"{found:,.0f}"
    return [what, f"at most {target}{unit}", f"{figure}{unit}", _result(found <= target)]


def not_measured(what, why):
    return [what, "", why, "**not measured**"]


def _result(is_met):
    return "met" if is_met else "**missed**"
