"""Export, prune, undo and import of a whole persona, each as a command in a process of its own."""

from tests.benchmarks.report import SIZE_HEADINGS, SIZES, at_least, at_most, discord_id, not_measured, table
from tests.benchmarks.sides import sides

CHANGES = ("Prune", "Undo", "Import")
JOBS = ("Export", *CHANGES)
AFTERWARDS = "`worker --once` after the import"


def rows_on(side, server_id):
    return side.query("SELECT count(*) FROM conditioning_history WHERE server_id = %s", server_id)[0][0]


def steps(side, server_id):
    """Runs one command at each step, and yields its name with its seconds and megabytes."""
    size, server = SIZES[server_id], ["--server", discord_id(server_id)]
    export, log = side.folder / "export.json", side.folder / "output.txt"
    prune = ["prune", *server, "--persona", "Tomori", "--all"]
    for job, rows_afterwards, output, command in [
        ("Export", size, export, ["export_conditioning", *server]),
        ("Prune", 0, log, prune),
        ("Undo", size, log, ["undo", "--last", *server]),
        (None, 0, log, prune),
        ("Import", size, log, ["import_conditioning", *server, export]),
        (AFTERWARDS, size, log, ["worker", "--once"]),
    ]:
        figures = side.timed(output, *command)
        assert rows_on(side, server_id) == rows_afterwards
        yield job, figures


def take_turns(both, server_id):
    """Each side's figures by job. A slow stretch of the machine then falls on both."""
    found = [{} for _ in both]
    for turn in zip(*(steps(side, server_id) for side in both), strict=True):
        for by_job, (job, figures) in zip(found, turn, strict=True):
            by_job[job] = figures
    return found


def run(cluster, rows, other_checkout):
    print("\nNo worker runs on either side. The last line has what the commands left for it.")
    server_ids = {size: server_id for server_id, size in SIZES.items()}
    few, many = server_ids[rows // 10], server_ids[rows]
    with sides(cluster, other_checkout) as both:
        for side in both:
            side.manage("worker", "--once")
        (small,) = take_turns(both[:1], few)
        large, *other = take_turns(both, many)

    headings = ["Command", SIZE_HEADINGS[few], SIZE_HEADINGS[many]]
    if other:
        headings.append(f"{SIZE_HEADINGS[many]}, the other release")
    lines = []
    for job in (*JOBS, AFTERWARDS):
        lines.append([job, *("{:.1f} s, {:.0f} MB".format(*found[job]) for found in (small, large, *other))])
    table(headings, lines)

    sizes = f"{rows:,} rows against {rows // 10:,}"
    verdicts = [at_most(f"{job}: {sizes}", large[job][0] / small[job][0], 12) for job in JOBS]
    verdicts.append(at_most("Most memory of those four", max(large[job][1] for job in JOBS), 300, " MB"))
    verdicts.append(at_most(f"Export's memory: {sizes}", large["Export"][1] / small["Export"][1], 1.1))
    if not other:
        return [*verdicts, not_measured("Speed and memory against the other release", "needs --against")]
    for job in CHANGES:
        (seconds, megabytes), (their_seconds, their_megabytes) = large[job], other[0][job]
        verdicts.append(at_least(f"{job}: speed against the other release", their_seconds / seconds, 3))
        verdicts.append(at_most(f"{job}: memory against the other release", megabytes / their_megabytes, 1))
    return verdicts
