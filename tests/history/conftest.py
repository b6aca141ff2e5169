import pytest

from conditioning_admin.history.recording import start_history


@pytest.fixture
def opened(server, tomori):
    start_history(server)
