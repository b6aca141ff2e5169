"""Prints the benchmark's figures as Markdown."""

SIZES = {1: 1_000, 2: 10_000, 3: 100_000}
"""Rows, by the serial id of the server in `large.sql`."""


def discord_id(server_id):
    return str(1500000000000000000 + server_id)


def table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n|{' --- |' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def at_least(what, found, target):
    return [what, f"at least {target}×", f"{found:.1f}×", "met" if found >= target else "**missed**"]


def at_most(what, found, target, unit="×"):
    figure = f"{found:.2f}" if unit == "×" else f"{found:,.0f}"
    return [what, f"at most {target}{unit}", f"{figure}{unit}", "met" if found <= target else "**missed**"]
