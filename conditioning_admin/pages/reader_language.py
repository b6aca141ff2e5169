"""Words each page in the language from the reader's menu, or else in their browser's."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.cache import patch_vary_headers


class ReaderLanguageMiddleware:
    """Unlike Django's LocaleMiddleware, it keeps the API in English, and leaves no language on the thread."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if _is_read_by_programs(request.path):
            with translation.override(settings.LANGUAGE_CODE):
                return self.get_response(request)

        language = translation.get_language_from_request(request)
        with translation.override(language):
            response = self.get_response(request)
        patch_vary_headers(response, ["Accept-Language", "Cookie"])
        if response.get("Content-Type", "").startswith("text/html"):
            response["Content-Language"] = language
        return response


def _is_read_by_programs(path: str) -> bool:
    return path.startswith("/api/") and path != "/api/v1/docs"
