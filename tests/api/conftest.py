import pytest

from tests.api.calls import Api
from tests.support import bot


@pytest.fixture
def api(server):
    return Api.on(server)


@pytest.fixture
def operator_api(db):
    return Api.on(None)


@pytest.fixture
def aoi(server, tomori):
    return bot.persona(server, "Aoi")
