"""Measures the dashboard on a million rows: python -m tests.benchmarks.speed [reads] [bulk] [load]"""

import argparse
import os
import platform
import tempfile

import django
from django.core.management import call_command

from tests.benchmarks.report import table
from tests.support.cluster import BOT_DATA, Cluster
from tests.support.processes import forget_settings

PARTS = ("reads", "load", "bulk")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--rounds", type=int, default=25, help="timings of each read")
    options = parser.parse_args()
    parts = options.parts or PARTS

    with Cluster(durable=True) as cluster, tempfile.TemporaryDirectory() as folder:
        with cluster.connect() as connection:
            connection.execute((BOT_DATA / "large.sql").read_text(encoding="utf-8"))
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")
            version = connection.info.parameter_status("server_version").split()[0]
        machine = f"{os.cpu_count()} cores, {platform.machine()}"
        print(f"{machine}, Python {platform.python_version()}, PostgreSQL {version}")
        set_up_django(cluster, folder)
        from tests.benchmarks import bulk, load, reads

        verdicts = []
        if "reads" in parts:
            verdicts += reads.run(cluster, options.rounds)
        if "load" in parts:
            verdicts += load.run(cluster, reads.operator_client())
        if "bulk" in parts:
            verdicts += bulk.run(cluster, folder)
        table(["Measure", "Target", "Found", "Result"], verdicts)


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
