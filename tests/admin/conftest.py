import pytest


@pytest.fixture
def operator(client_for):
    return client_for("operator")
