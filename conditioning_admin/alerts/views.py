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
from conditioning_admin.alerts.models import Topic, Webhook
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.pages.forms import cleaned
from conditioning_admin.pages.responses import public_url
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.models import ALL_SERVERS


class ChoicesForm(forms.Form):
    topics = forms.MultipleChoiceField(choices=Topic.choices, required=False)
    language = forms.ChoiceField(choices=lambda: settings.LANGUAGES)


@sensitive_post_parameters("webhook_url")
def alerts(request: Request, server_id: str = ALL_SERVERS) -> HttpResponse:
    access.server(request, server_id, Need.MANAGE)
    if request.method != "POST":
        return _page(request, server_id)

    match request.POST.get("action", "save_url"):
        case "save_url":
            site_url = public_url(request, "/").removesuffix("/")
            try:
                services.set_webhook(server_id, request.POST.get("webhook_url", ""), request.author, site_url)
            except Invalid as refusal:
                return _page(request, server_id, url_error=str(refusal))
            messages.success(request, _("The webhook is saved. Send a test to see that it works."))
        case "choose":
            webhook = _existing_webhook(server_id)
            chosen = cleaned(ChoicesForm(request.POST))
            services.choose(webhook, chosen["topics"], chosen["language"], request.author)
            messages.success(request, _("Your choices are saved."))
        case "test":
            if failure := services.send_test(_existing_webhook(server_id), request.author):
                messages.error(request, _("The test failed. %(cause)s") % {"cause": failure.label})
            else:
                messages.success(request, _("Discord has posted the test message."))
        case "remove":
            services.remove_webhook(server_id, request.author)
            messages.success(request, _("The webhook is removed, so no more alerts are sent to it."))
        case _unknown:
            raise Invalid(_("“action” must be save_url, choose, test or remove."))
    return HttpResponseRedirect(request.path, status=303)


def _existing_webhook(server_id: str) -> Webhook:
    webhook = webhook_of(server_id)
    if webhook is None:
        raise Refused(_("There is no webhook. Reload the page and paste one first."))
    return webhook


def _page(request: Request, server_id: str, url_error: str = "") -> HttpResponse:
    webhook = webhook_of(server_id)
    context = {
        "webhook": webhook,
        "waiting": webhook and webhook.waiting.count(),
        "worker_is_running": webhook and worker_is_running(),
        "is_for_all_servers": server_id == ALL_SERVERS,
        "topics": Topic.choices,
        "languages": settings.LANGUAGES,
        "url_error": url_error,
    }
    return render(request, "alerts/alerts.html", context, status=422 if url_error else 200)
