"""Measures the dashboard on a million rows: python -m tests.benchmarks.speed [SECTION ...]

Each section prints its figures and then its targets. For a quick look: block --servers 20 --rounds 5
"""

import argparse
import os
import platform
import tempfile
import time
from pathlib import Path

import django
from django.core.management import call_command

from tests.benchmarks.report import targets_table
from tests.benchmarks.sides import UNTOUCHED
from tests.benchmarks.timing import Stopwatch
from tests.support.cluster import BOT_DATA, Cluster
from tests.support.processes import forget_settings

# In the order in which they run: the later ones change the rows.
SECTIONS = ("block", "pages", "everywhere", "search", "awkward", "history", "writes", "load", "bulk")
SECTIONS += ("guard", "lessons", "triage")
# A round of these takes seconds.
MOST_ROUNDS = {"awkward": 3, "search": 9, "everywhere": 9}
ALL_SERVERS = 892
FEWEST_SERVERS = 20


def checkout(folder):
    if not (Path(folder) / "manage.py").exists():
        raise argparse.ArgumentTypeError(f"{folder} is not a checkout: it has no manage.py")
    return Path(folder)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--rounds", type=int, default=15, help="timings of each read")
    parser.add_argument("--servers", type=int, default=ALL_SERVERS, help="fewer of them load sooner")
    parser.add_argument("--cpu", action="store_true", help="time reads by CPU, on a busy machine")
    parser.add_argument("--seconds", type=int, default=30, help="length of each run under load")
    parser.add_argument("--bulk-rows", type=int, choices=(10_000, 100_000), default=100_000)
    parser.add_argument("--against", type=checkout, help="another release, for writes, load and bulk")
    parser.add_argument(
        "--load-against", type=checkout, help="the release for load, if it is a different one"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}. Choose from {', '.join(SECTIONS)}.")
    if options.servers < FEWEST_SERVERS:
        parser.error(f"the sections use the first {FEWEST_SERVERS} servers, so --servers cannot be less.")
    return options


def main():
    options = parse_options()
    with Cluster(durable=True) as cluster, tempfile.TemporaryDirectory() as folder:
        load_rows(cluster, options.servers)
        set_up_django(cluster, folder)
        for section in SECTIONS:
            if section in options.sections or not options.sections:
                print(f"\n## {section.capitalize()}")
                started = time.monotonic()
                targets_table(run_section(section, cluster, options))
                print(f"\nThis section took {time.monotonic() - started:.0f} s.", flush=True)


def load_rows(cluster, servers):
    script = (BOT_DATA / "large.sql").read_text(encoding="utf-8")
    script = script.replace(f"generate_series(1, {ALL_SERVERS})", f"generate_series(1, {servers})")
    with cluster.connect() as connection:
        connection.execute(script)
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
        (rows,) = connection.execute("SELECT count(*) FROM conditioning_history").fetchone()
        version = connection.info.parameter_status("server_version").split()[0]
    with cluster.connect("postgres") as connection:
        connection.execute(f"CREATE DATABASE {UNTOUCHED} TEMPLATE tomodb")
        connection.execute("CHECKPOINT")
    machine = f"{os.cpu_count()} cores, {platform.machine()}"
    print(f"{rows:,} rows. {machine}, Python {platform.python_version()}, PostgreSQL {version}")


def run_section(section, cluster, options):
    """Prints the section's figures, and returns its verdicts on the targets."""
    # These import models, so Django has to be set up first.
    from tests.benchmarks import (
        awkward,
        block,
        bulk,
        everywhere,
        guard,
        history,
        lessons,
        load,
        pages,
        search,
        triage,
        writes,
    )

    if section == "writes":
        return writes.run(cluster, options.rounds, options.against)
    if section == "load":
        return load.run(cluster, options.seconds, options.load_against or options.against)
    if section == "bulk":
        return bulk.run(cluster, options.bulk_rows, options.against)
    if section == "guard":
        return guard.run(cluster, options.seconds)
    if section == "lessons":
        with cluster.connect() as connection:
            return lessons.run(Stopwatch(connection, options.rounds, options.cpu), options.seconds)
    reads = {
        "block": block,
        "pages": pages,
        "everywhere": everywhere,
        "search": search,
        "awkward": awkward,
        "history": history,
        "triage": triage,
    }
    rounds = min(options.rounds, MOST_ROUNDS.get(section, options.rounds))
    with cluster.connect() as connection:
        return reads[section].run(Stopwatch(connection, rounds, options.cpu))


def set_up_django(cluster, folder):
    forget_settings()
    os.environ.update(
        DJANGO_SETTINGS_MODULE="project.settings",
        IGNORE_DOTENV="1",
        DATA_DIR=folder,
        BOT_DATABASE_URL=cluster.dashboard_url(),
    )
    django.setup()
    call_command("migrate", verbosity=0)


if __name__ == "__main__":
    main()
