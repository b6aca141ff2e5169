from tests.history.conftest import opened  # noqa: F401
