"""Gives each grant, API key and webhook a sponsor: whoever the activity log says made it."""

import re
from datetime import timedelta
from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

SAME_REQUEST = timedelta(seconds=5)


def _log(apps: Any, item: Any, kind: str) -> Any:
    """The lines of that kind on the item's server, oldest first."""
    changes = apps.get_model("conditioning_admin", "Change").objects
    return changes.filter(server_disc_id=item.server_disc_id, kind=kind).order_by("pk")


def _sponsor(item: Any, account_id: int | None, name: str) -> None:
    item.sponsor_id, item.sponsor_name = account_id, name
    item.save(update_fields=["sponsor", "sponsor_name"])


def _sponsor_keys(apps: Any) -> None:
    for key in apps.get_model("conditioning_admin", "ApiKey").objects.all():
        made = _log(apps, key, "api_key").filter(summary__regex=rf"^Made the \w+ key #{key.pk}( |$)").first()
        if made and made.source != "command":
            _sponsor(key, made.account_id, made.author_name)
        elif not made and key.maker_name != "Command line":
            _sponsor(key, key.sponsor_id, key.maker_name)


def _sponsor_webhooks(apps: Any) -> None:
    keys = apps.get_model("conditioning_admin", "ApiKey").objects
    for webhook in apps.get_model("conditioning_admin", "Webhook").objects.all():
        made = (
            _log(apps, webhook, "alerts").filter(line__kind__in=["added_webhook", "replaced_webhook"]).last()
        )
        if made and made.source == "api":
            for key in keys.filter(pk=re.findall(r"#(\d+)", made.author_name)[0]):
                _sponsor(webhook, key.sponsor_id, key.sponsor_name)
        elif made and made.source != "command":
            _sponsor(webhook, made.account_id, made.author_name)


def _name_of_holder(grant: Any) -> str:
    if grant.account is None:
        return f"Discord user {grant.user_disc_id}"
    return f"{grant.account.first_name} {grant.account.last_name}".strip() or str(grant.account.username)


def _line_that_gave(grant: Any, log: Any) -> Any:
    lines = log.filter(created_at__gte=grant.created_at, after=grant.role).exclude(before=grant.role)
    names_holder = models.Q(summary=f"Gave access to {_name_of_holder(grant)}")
    if grant.account_id:
        names_holder |= models.Q(summary__startswith="Accepted", account=grant.account_id)
    # A holder who has been renamed since is found by the time.
    return (
        lines.filter(names_holder).last()
        or lines.filter(created_at__lt=grant.created_at + SAME_REQUEST).first()
    )


def _sponsor_grants(apps: Any) -> None:
    for grant in apps.get_model("conditioning_admin", "Grant").objects.select_related("account"):
        log = _log(apps, grant, "access")
        made = _line_that_gave(grant, log)
        if made and made.summary.startswith("Accepted"):
            inviter = made.summary.removeprefix("Accepted an invitation from ")
            made = log.filter(
                pk__lt=made.pk, summary__startswith="Made an invitation", author_name=inviter
            ).last()
        if made and made.source != "command":
            _sponsor(grant, made.account_id, made.author_name)


def _record_standings(apps: Any) -> None:
    standings = apps.get_model("conditioning_admin", "DiscordStanding").objects
    grants = apps.get_model("conditioning_admin", "Grant").objects
    keys = apps.get_model("conditioning_admin", "ApiKey").objects
    sign_ins = apps.get_model("conditioning_admin", "DiscordSignIn").objects
    identities = apps.get_model("conditioning_admin", "Identity").objects.filter(signs_in=True)
    for identity in identities.select_related("account"):
        account = identity.account
        if latest := sign_ins.filter(account=account).order_by("checked_at").last():
            for server_id in latest.server_ids.split():
                standings.create(account=account, server_disc_id=server_id, answered_at=latest.checked_at)
        # A former operator needed no leave from Discord.
        if latest or account.is_superuser or keys.filter(sponsor=account, made_by_operator=True).exists():
            continue
        # They have signed out, so the last that we know is that Discord let them make these.
        own_grants = grants.filter(models.Q(account=account) | models.Q(user_disc_id=identity.user_disc_id))
        for model in ("ApiKey", "Webhook", "Grant"):
            for item in apps.get_model("conditioning_admin", model).objects.filter(sponsor=account):
                taken = [
                    f"{verb} {holder}"
                    for verb in ("Took access from", "Gave access to")
                    for holder in (account.first_name, f"Discord user {identity.user_disc_id}")
                ]
                was_revoked = _log(apps, item, "access").filter(summary__in=taken, before="manager").exists()
                has_a_grant = own_grants.filter(server_disc_id=item.server_disc_id, role="manager").exists()
                if item.server_disc_id and not has_a_grant and not was_revoked:
                    standings.get_or_create(
                        account=account,
                        server_disc_id=item.server_disc_id,
                        defaults={"answered_at": item.created_at},
                    )


def find_sponsors(apps: Any, schema_editor: Any) -> None:
    _sponsor_keys(apps)
    _sponsor_webhooks(apps)
    _sponsor_grants(apps)
    _record_standings(apps)
    # PostgreSQL alters no table while checks of its foreign keys are waiting.
    schema_editor.connection.check_constraints()


def _sponsor_field() -> Any:
    return models.ForeignKey(
        editable=False,
        null=True,
        on_delete=django.db.models.deletion.SET_NULL,
        related_name="+",
        to=settings.AUTH_USER_MODEL,
    )


def _sponsor_name_field() -> Any:
    return models.TextField(db_default="", default="", editable=False)


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0002_guard"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RenameField("apikey", "maker", "sponsor"),
        migrations.AlterField("apikey", "sponsor", _sponsor_field()),
        migrations.AddField("apikey", "sponsor_name", _sponsor_name_field()),
        migrations.AddField("grant", "sponsor", _sponsor_field()),
        migrations.AddField("grant", "sponsor_name", _sponsor_name_field()),
        migrations.AddField("webhook", "sponsor", _sponsor_field()),
        migrations.AddField("webhook", "sponsor_name", _sponsor_name_field()),
        migrations.CreateModel(
            name="DiscordStanding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(db_index=True, max_length=100)),
                ("manages", models.BooleanField(default=True)),
                ("answered_at", models.DateTimeField()),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("account", "server_disc_id"), name="one_standing_per_server"
                    )
                ],
            },
        ),
        migrations.RunPython(find_sponsors, migrations.RunPython.noop),
        migrations.RemoveField("discordsignin", "server_ids"),
    ]
