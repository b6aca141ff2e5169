from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def have_the_worker_read_again(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Pins gain their text and count, and servers' names the new folding."""
    notice = apps.get_model("conditioning_admin", "Notice")
    pins = apps.get_model("conditioning_admin", "Pin").objects.values_list("server_disc_id", "lineage")
    summaries = apps.get_model("conditioning_admin", "ServerSummary").objects.values_list(
        "server_disc_id", "names"
    )
    waiting = {*pins, *((server_id, None) for server_id, names in summaries if not names.isascii())}
    notice.objects.bulk_create(
        notice(server_disc_id=server_id, lineage=lineage) for server_id, lineage in waiting
    )


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0005_idle_worker"),
    ]

    operations = [
        migrations.CreateModel(
            name="CapabilitiesRow",
            fields=[
                ("server_ref", models.CharField(max_length=80, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("gone_since", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="change",
            name="is_erased",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="heldrow",
            name="keyword",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="pin",
            name="food",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="pin",
            name="reason",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="pin",
            name="times",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="rule",
            name="is_suspended",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="rule",
            name="lineages",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="rule",
            name="member_digest",
            field=models.CharField(db_default="", default="", max_length=40),
        ),
        migrations.AddField(
            model_name="trustedmember",
            name="member_digest",
            field=models.CharField(db_default="", default="", max_length=40),
        ),
        migrations.AlterField(
            model_name="alert",
            name="event",
            field=models.CharField(
                choices=[
                    ("finding", "Finding"),
                    ("flood", "Flood"),
                    ("held_finding", "Held Finding"),
                    ("held_flood", "Held Flood"),
                    ("held", "Held"),
                    ("caught", "Caught"),
                    ("pin_ended", "Pin Ended"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="webhook",
            name="failure",
            field=models.CharField(
                blank=True,
                choices=[
                    (
                        "gone",
                        "Discord says that this webhook no longer exists. Make a new one and paste it here.",
                    ),
                    ("unreadable", "The dashboard's secret key has changed. Paste the webhook's URL again."),
                    ("rate_limited", "Discord asked us to slow down."),
                    ("unavailable", "Discord did not confirm the message. It may be having an outage."),
                    ("redirected", "The answer was a redirect, which we do not follow."),
                    ("text_blocked", "AutoMod or Discord's link filter blocked the message."),
                    ("thread_locked", "The webhook's thread is locked. Unlock it in Discord."),
                    (
                        "needs_thread",
                        "The webhook needs a thread. Paste its URL again, followed by ?thread_id= and a thread's id.",
                    ),
                    (
                        "thread_gone",
                        "The webhook's thread no longer exists. Paste its URL with another thread's id.",
                    ),
                    (
                        "suspended",
                        "The webhook is suspended, since the bot lacked this server for over a day.",
                    ),
                    ("refused", "Discord refused the message."),
                ],
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="is_failing",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="rule",
            name="server_ref",
            field=models.CharField(db_default="", default="", max_length=80),
        ),
        migrations.RunPython(have_the_worker_read_again, migrations.RunPython.noop),
    ]
