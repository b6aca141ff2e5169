from pathlib import Path

import pytest
from django.db import connections


@pytest.fixture
def set_lead(cluster):
    """Puts the clock of the bot's database that many seconds ahead of ours."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    if library is None:
        pytest.skip("libfaketime is not installed (on Debian or Ubuntu: apt-get install libfaketime)")
    with cluster.with_its_own_clock(library) as set_lead:

        def step(seconds):
            set_lead(seconds)
            connections.close_all()  # As after each request and each job.

        step(0)
        yield step
        connections.close_all()
    connections["owner"].close()
