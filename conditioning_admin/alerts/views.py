"""The page that sets up a server's alerts, and the operator's for all servers."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters

from conditioning_admin.alerts import services
from conditioning_admin.alerts.events import webhook_of
from conditioning_admin.alerts.models import ALL_SERVERS, Topic, Webhook
from conditioning_admin.alerts.services import remove_webhook, send_test, set_webhook
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import page_with_form, public_url
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author


class ChoicesForm(forms.Form):
    topics = forms.MultipleChoiceField(choices=Topic.choices, required=False)
    language = forms.ChoiceField(choices=lambda: settings.LANGUAGES)


@sensitive_post_parameters("webhook_url")
@page_with_form
def server_alerts(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    return _respond(request, server_id)


@sensitive_post_parameters("webhook_url")
@page_with_form
def instance_alerts(request: Request) -> HttpResponse:
    access.require_operator(request)
    return _respond(request, ALL_SERVERS)


def _respond(request: Request, server_id: str) -> HttpResponse:
    if request.method != "POST":
        return _page(request, server_id)

    match request.POST.get("action", "save_url"):
        case "save_url":
            try:
                _save_url(request, server_id)
            except Invalid as refusal:
                return _page(request, server_id, url_error=str(refusal))
        case "choose":
            _choose(request, _existing_webhook(server_id))
        case "test":
            _send_test(request, _existing_webhook(server_id))
        case "remove":
            remove_webhook(server_id, Author.of(request.user))
            messages.success(request, _("The webhook is removed, so no more alerts are sent to it."))
        case _unknown:
            raise Invalid(_("“action” must be save_url, choose, test or remove."))
    return HttpResponseRedirect(request.path, status=303)


def _existing_webhook(server_id: str) -> Webhook:
    webhook = webhook_of(server_id)
    if webhook is None:
        raise Refused(_("There is no webhook. Reload the page and paste one first."))
    return webhook


def _save_url(request: Request, server_id: str) -> None:
    site_url = public_url(request, "/").removesuffix("/")
    set_webhook(server_id, request.POST.get("webhook_url", ""), Author.of(request.user), site_url)
    messages.success(request, _("The webhook is saved. Send a test to see that it works."))


def _choose(request: Request, webhook: Webhook) -> None:
    chosen = cleaned(ChoicesForm(request.POST))
    services.choose(webhook, chosen["topics"], chosen["language"], Author.of(request.user))
    messages.success(request, _("Your choices are saved."))


def _send_test(request: Request, webhook: Webhook) -> None:
    failure = send_test(webhook, Author.of(request.user))
    if failure is None:
        messages.success(request, _("Discord has posted the test message."))
    else:
        messages.error(request, _("The test failed. %(cause)s") % {"cause": failure.label})


def _page(request: Request, server_id: str, url_error: str = "") -> HttpResponse:
    webhook = webhook_of(server_id)
    context: dict[str, object] = {
        "webhook": webhook,
        "is_for_all_servers": server_id == ALL_SERVERS,
        "topics": Topic.choices,
        "languages": settings.LANGUAGES,
        "url_error": url_error,
    }
    if webhook is not None:
        context["waiting"] = webhook.waiting.count()
        context["worker_is_running"] = worker_is_running()
    if url_error:
        return render(request, "alerts/alerts.html", context, status=422)
    return render(request, "alerts/alerts.html", context)
