import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.pages import server_url


@pytest.fixture
def operator(client_for):
    return client_for("operator")


@pytest.fixture
def least_csv(ada):
    """Takes a reason for each row, all hugs by Ada."""

    def make(*reasons, persona="Tomori"):
        rows = [f"{persona},hug,{reason},{ada.user_disc_id}" for reason in reasons]
        return "\n".join(["persona,action,reason,actor_id", *rows]).encode()

    return make


@pytest.fixture
def upload(operator, server):
    def post(content, client=operator, **choices):
        file = SimpleUploadedFile("feedback.csv", content)
        return client.post(server_url(server, "data/import/"), {"file": file, **choices})

    return post
