import pytest

from tests.api.calls import Api


@pytest.fixture
def api(server):
    return Api.on(server)


@pytest.fixture
def operator_api(db):
    return Api.on(None)
