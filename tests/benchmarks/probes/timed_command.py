"""timed_command.py OUTPUT COMMAND ...: prints its seconds, without Python's start, and its peak megabytes."""

import contextlib
import json
import sys
import time
from pathlib import Path

import django
from django.core.management import call_command

django.setup()
with Path(sys.argv[1]).open("w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
    start = time.perf_counter()
    call_command(*sys.argv[2:])
    seconds = time.perf_counter() - start
peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
print(json.dumps([seconds, int(peak.split()[1]) / 1024]))
