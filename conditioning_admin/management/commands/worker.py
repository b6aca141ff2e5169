import logging
import signal
import time
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser

from conditioning_admin.worker.jobs import JOBS
from conditioning_admin.worker.loop import Worker, run_once


class Command(BaseCommand):
    help = "Does the background work without serving pages. The site also does it, so this is optional."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--once", action="store_true", help="run every job now, then exit")

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        if once:
            if failed := run_once(JOBS):
                names = ", ".join(job.name for job in failed)
                raise CommandError(f"These jobs failed, and the log says why: {names}.")
            return
        logging.getLogger("conditioning_admin").setLevel(settings.LOG_LEVEL)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        worker = Worker(JOBS)
        try:
            worker.start()
            self.stdout.write("The worker is running. Ctrl+C stops it.")
            self.stdout.flush()
            while True:
                time.sleep(60)
        except KeyboardInterrupt:
            worker.stop()
