import datetime

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import conditioning_admin.alerts.models


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ChangedLineage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(db_index=True, max_length=100)),
                ("lineage", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Gap",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="History",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(db_index=True, max_length=100)),
                ("server_ref", models.CharField(max_length=80, unique=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("groups_numbered", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="KeptAnswer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("encrypted_response", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="KnownFinding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("lineage", models.BigIntegerField()),
                ("other_lineage", models.BigIntegerField()),
                ("concern", models.CharField(max_length=20)),
                ("urgency", models.IntegerField()),
                ("is_dismissed", models.BooleanField()),
                ("marks", models.JSONField()),
                ("row_id", models.IntegerField(null=True)),
                ("group_count", models.IntegerField()),
                ("latest_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="MissingServer",
            fields=[
                ("server_disc_id", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("since", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(db_index=True, max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("member", "Held member"),
                            ("banned", "Banned members"),
                            ("words", "Keywords"),
                            ("pruned", "Kept-out reasons"),
                            ("suspicious", "Suspicious text"),
                            ("slot_limit", "Slot limit"),
                            ("approval", "Approval first"),
                        ],
                        max_length=20,
                    ),
                ),
                ("action", models.CharField(default="hold", max_length=10)),
                ("is_on", models.BooleanField(default=True)),
                ("personas", models.JSONField(default=list)),
                ("subject", models.CharField(blank=True, max_length=80)),
                ("until", models.DateTimeField(null=True)),
                ("words", models.TextField(blank=True)),
                ("allow", models.TextField(blank=True)),
                ("limit", models.IntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("since", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_row_id", models.BigIntegerField(null=True)),
                ("caught", models.BigIntegerField(default=0)),
                ("last_caught_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SeenRow",
            fields=[
                ("digest", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="ServerOutline",
            fields=[
                ("server_disc_id", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("lineages", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(blank=True, max_length=100, unique=True)),
                ("encrypted_address", models.TextField()),
                ("topics", models.JSONField(default=conditioning_admin.alerts.models.default_topics)),
                ("language", models.CharField(max_length=15)),
                ("site_url", models.TextField()),
                ("is_dead", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("next_send_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                (
                    "failure",
                    models.CharField(
                        blank=True,
                        choices=[
                            (
                                "gone",
                                "Discord says that this webhook no longer exists. Make a new one and paste it here.",
                            ),
                            (
                                "unreadable",
                                "The dashboard's secret key has changed. Paste the webhook's URL again.",
                            ),
                            ("rate_limited", "Discord asked us to slow down."),
                            (
                                "unavailable",
                                "Discord did not confirm the message. It may be having an outage.",
                            ),
                            ("redirected", "The answer was a redirect, which we do not follow."),
                            ("text_blocked", "AutoMod or Discord's link filter blocked the message."),
                            ("thread_locked", "The webhook's thread is locked. Unlock it in Discord."),
                            (
                                "needs_thread",
                                "The webhook needs a thread. Paste its URL again, followed by ?thread_id= and a thread's id.",
                            ),
                            ("refused", "Discord refused the message."),
                        ],
                        max_length=20,
                    ),
                ),
                ("failures_in_a_row", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="WorkerLease",
            fields=[
                ("id", models.IntegerField(primary_key=True, serialize=False)),
                ("holder", models.CharField(blank=True, max_length=32)),
                ("expires_at", models.DateTimeField()),
                ("working_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="apikey",
            name="maker",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="left_alone",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="batch",
            name="line",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="batch",
            name="table_id",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AddField(
            model_name="change",
            name="line",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="discordanswer",
            name="needed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="entry",
            name="is_held",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="gesturereceipt",
            name="rule_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="gesturereceipt",
            name="rule_kind",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AddField(
            model_name="invitation",
            name="note",
            field=models.CharField(blank=True, db_default="", default="", max_length=100),
        ),
        migrations.AddField(
            model_name="invitation",
            name="user_disc_id",
            field=models.CharField(blank=True, db_default="", default="", max_length=20),
        ),
        migrations.AlterField(
            model_name="change",
            name="kind",
            field=models.CharField(
                choices=[
                    ("prune", "Prune"),
                    ("remove_actor", "Member's feedback removed"),
                    ("edit", "Row edited"),
                    ("merge", "Merge"),
                    ("promote", "Brought to the front"),
                    ("import", "Import"),
                    ("teach", "Taught"),
                    ("reword", "Reworded"),
                    ("copy", "Copied"),
                    ("pin", "Pinned"),
                    ("unpin", "Unpinned"),
                    ("hold", "Held"),
                    ("approve", "Approved"),
                    ("discard", "Discarded"),
                    ("go_back", "Went back"),
                    ("rule", "Rule"),
                    ("alerts", "Alerts"),
                    ("switch", "Switch"),
                    ("capability", "Capability"),
                    ("undo", "Undo"),
                    ("access", "Access"),
                    ("api_key", "API key"),
                    ("server", "Server"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="change",
            name="source",
            field=models.CharField(
                choices=[
                    ("page", "a page"),
                    ("admin", "Django admin"),
                    ("api", "the API"),
                    ("command", "a command"),
                    ("rule", "a rule"),
                    ("worker", "the worker"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="entry",
            name="key",
            field=models.CharField(db_index=True, max_length=32),
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_ref", models.CharField(max_length=80)),
                ("mark", models.CharField(max_length=32)),
                ("key", models.CharField(max_length=32)),
                ("subject", models.CharField(default="", max_length=80)),
                ("reason_digest", models.CharField(default="", max_length=32)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("server_ref", "mark", "key"), name="one_approval")
                ],
            },
        ),
        migrations.CreateModel(
            name="HeldRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(max_length=100)),
                ("server_ref", models.CharField(max_length=80)),
                ("subject", models.CharField(db_index=True, max_length=80)),
                ("key", models.CharField(max_length=32)),
                ("lineage", models.BigIntegerField()),
                ("kind", models.TextField()),
                ("action", models.TextField()),
                ("normalized", models.TextField()),
                ("reason", models.TextField()),
                ("food", models.TextField(null=True)),
                ("times", models.IntegerField()),
                ("row_id", models.IntegerField(null=True)),
                ("created_at", models.DateTimeField(null=True)),
                ("updated_at", models.DateTimeField(null=True)),
                ("rule_id", models.BigIntegerField(null=True)),
                ("rule_kind", models.CharField(blank=True, max_length=20)),
                ("held_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "verbose_name": "held feedback",
                "verbose_name_plural": "held feedback",
                "indexes": [
                    models.Index(fields=["server_disc_id", "-held_at", "-id"], name="held_by_server"),
                    models.Index(fields=["server_ref", "subject"], name="held_by_actor"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("server_ref", "key"), name="one_held_row_per_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="FindingGiver",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(db_index=True, max_length=80)),
                (
                    "finding",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="givers",
                        to="conditioning_admin.knownfinding",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(db_index=True, max_length=100)),
                ("server_ref", models.CharField(max_length=80)),
                ("subject", models.CharField(max_length=80)),
                ("key", models.CharField(max_length=32)),
                ("lineage", models.BigIntegerField()),
                ("kind", models.TextField()),
                ("action", models.TextField()),
                ("normalized", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("server_ref", "key"), name="one_pin_per_row")
                ],
            },
        ),
        migrations.CreateModel(
            name="AlertedRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("row_id", models.BigIntegerField()),
                ("digest", models.CharField(max_length=32)),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alerted_rows",
                        to="conditioning_admin.rule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ServerSummary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(max_length=100, unique=True)),
                ("server_ref", models.CharField(max_length=80)),
                ("sort_name", models.TextField()),
                ("names", models.TextField()),
                ("persona_names", models.TextField(blank=True)),
                ("urgency", models.IntegerField(default=0)),
                ("serious", models.IntegerField(default=0)),
                ("held", models.IntegerField(default=0)),
                ("recent", models.IntegerField(default=0)),
                (
                    "last_activity",
                    models.DateTimeField(default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC)),
                ),
                ("rules", models.IntegerField(default=0)),
                ("summarised_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("version", models.BigIntegerField(default=0)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["-urgency", "-serious", "-held", "-recent", "-last_activity", "sort_name"],
                        name="summary_by_urgent",
                    ),
                    models.Index(fields=["sort_name"], name="summary_by_name"),
                    models.Index(fields=["-serious", "sort_name"], name="summary_by_serious"),
                    models.Index(fields=["-held", "sort_name"], name="summary_by_held"),
                    models.Index(fields=["-recent", "sort_name"], name="summary_by_recent"),
                    models.Index(fields=["-last_activity", "sort_name"], name="summary_by_activity"),
                    models.Index(fields=["-rules", "sort_name"], name="summary_by_rules"),
                    models.Index(
                        condition=models.Q(("summarised_at", None)), fields=["id"], name="summaries_to_make"
                    ),
                ],
            },
        ),
        migrations.AddField(
            model_name="knownfinding",
            name="summary",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="findings",
                to="conditioning_admin.serversummary",
            ),
        ),
        migrations.CreateModel(
            name="TrustedMember",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(max_length=100)),
                ("subject", models.CharField(max_length=80)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("server_disc_id", "subject"), name="trusted_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("lineage", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("unsure_from", models.DateTimeField(null=True)),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("start", "Start"),
                            ("member", "Member"),
                            ("change", "Change"),
                            ("rule", "Rule"),
                            ("outside", "Outside"),
                        ],
                        max_length=10,
                    ),
                ),
                ("digest", models.CharField(max_length=16)),
                ("personas", models.JSONField()),
                ("earlier_personas", models.JSONField(null=True)),
                ("slots", models.JSONField()),
                ("row_count", models.IntegerField()),
                ("steps", models.JSONField(default=list)),
                ("rewards", models.IntegerField(default=0)),
                ("punishments", models.IntegerField(default=0)),
                (
                    "change",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="versions",
                        to="conditioning_admin.change",
                    ),
                ),
                (
                    "history",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="conditioning_admin.history",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(max_length=100)),
                ("seen_at", models.DateTimeField()),
                ("previous_ended_at", models.DateTimeField()),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("finding", "Finding"),
                            ("flood", "Flood"),
                            ("held", "Held"),
                            ("caught", "Caught"),
                            ("pin_ended", "Pin Ended"),
                        ],
                        max_length=20,
                    ),
                ),
                ("server_ref", models.CharField(max_length=80)),
                ("lineage", models.BigIntegerField()),
                ("subject", models.CharField(blank=True, max_length=80)),
                ("reason", models.TextField(blank=True)),
                ("food", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "webhook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="waiting",
                        to="conditioning_admin.webhook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PastRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("group_digest", models.CharField(max_length=16)),
                ("group_number", models.BigIntegerField()),
                ("first_version", models.BigIntegerField()),
                ("ended_by_version", models.BigIntegerField(null=True)),
                ("subject", models.CharField(db_index=True, max_length=80)),
                ("persona_name", models.TextField(blank=True)),
                ("row_id", models.BigIntegerField()),
                ("lineage", models.BigIntegerField()),
                ("kind", models.TextField()),
                ("action", models.TextField()),
                ("normalized", models.TextField()),
                ("reason", models.TextField()),
                ("food", models.TextField(null=True)),
                ("times", models.IntegerField()),
                ("created_at", models.CharField(blank=True, max_length=26)),
                ("updated_at", models.CharField(blank=True, max_length=26)),
                (
                    "history",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rows",
                        to="conditioning_admin.history",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["history", "group_number", "ended_by_version"], name="past_rows_of_group"
                    ),
                    models.Index(
                        condition=models.Q(("ended_by_version", None)),
                        fields=["history", "group_digest"],
                        name="open_past_rows",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="RuleDigest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="digests",
                        to="conditioning_admin.rule",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("rule", "digest"), name="one_digest_per_rule")
                ],
            },
        ),
        migrations.CreateModel(
            name="LineageLook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("lineage", models.BigIntegerField()),
                ("looked_at", models.DateTimeField()),
                ("outline", models.CharField(blank=True, max_length=16)),
                (
                    "summary",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="looks",
                        to="conditioning_admin.serversummary",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("summary", "lineage"), name="one_look_per_lineage")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="knownfinding",
            index=models.Index(
                condition=models.Q(("is_dismissed", False)),
                fields=["-urgency", "-latest_at", "-id"],
                name="findings_in_the_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="version",
            index=models.Index(fields=["history", "lineage", "at", "id"], name="versions_of_lineage"),
        ),
        migrations.AddIndex(
            model_name="version",
            index=models.Index(fields=["history", "at", "id"], name="versions_of_server"),
        ),
        migrations.AddConstraint(
            model_name="visit",
            constraint=models.UniqueConstraint(
                fields=("account", "server_disc_id"), name="one_visit_per_server"
            ),
        ),
    ]
