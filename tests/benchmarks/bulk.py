"""Export, prune, undo and import of a whole persona, each as a command in a process of its own."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks.report import at_most, discord_id, table
from tests.support.processes import ROOT, environment

JOBS = ("Export", "Prune", "Undo", "Import")


def timed(output, *command):
    """Seconds, without Python's start, and the process's peak megabytes."""
    arguments = [sys.executable, "-m", __name__, output, *command]
    return json.loads(subprocess.check_output(arguments, cwd=ROOT, env=environment()))


def rows_on(cluster, server_id):
    with cluster.connect() as connection:
        count = "SELECT count(*) FROM conditioning_history WHERE server_id = %s"
        return connection.execute(count, [server_id]).fetchone()[0]


def run(cluster, folder):
    found = {}
    for server_id in (2, 3):
        size = rows_on(cluster, server_id)  # Earlier sections add a few.
        server = ["--server", discord_id(server_id)]
        export, log = Path(folder) / "export.json", Path(folder) / "output.txt"
        prune = ["prune", *server, "--persona", "Tomori", "--all"]
        steps = [
            ("Export", size, export, ["export_conditioning", *server]),
            ("Prune", 0, log, prune),
            ("Undo", size, log, ["undo", "--last", *server]),
            (None, 0, log, prune),
            ("Import", size, log, ["import_conditioning", *server, export]),
        ]
        for job, rows_afterwards, output, command in steps:
            found[job, server_id] = timed(output, *command)
            assert rows_on(cluster, server_id) == rows_afterwards
    table(
        ["Command", "10,000 rows", "100,000 rows"],
        [[job, *("{:.1f} s, {:.0f} MB".format(*found[job, n]) for n in (2, 3))] for job in JOBS],
    )
    return [
        *(
            at_most(f"{job}: 100,000 rows against 10,000", found[job, 3][0] / found[job, 2][0], 12)
            for job in JOBS
        ),
        at_most("Most memory of those four", max(found[job, 3][1] for job in JOBS), 300, " MB"),
        at_most(
            "Export's memory: 100,000 rows against 10,000", found["Export", 3][1] / found["Export", 2][1], 1.1
        ),
    ]


if __name__ == "__main__":
    import django
    from django.core.management import call_command

    django.setup()
    with Path(sys.argv[1]).open("w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
        start = time.perf_counter()
        call_command(*sys.argv[2:])
        seconds = time.perf_counter() - start
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(json.dumps([seconds, int(peak.split()[1]) / 1024]))
