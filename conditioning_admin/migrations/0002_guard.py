import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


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
            name="WorkerLease",
            fields=[
                ("id", models.IntegerField(primary_key=True, serialize=False)),
                ("holder", models.CharField(blank=True, max_length=32)),
                ("expires_at", models.DateTimeField()),
                ("working_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="change",
            name="line",
            field=models.JSONField(null=True),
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
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("account", "server_disc_id"), name="one_visit_per_server")
                ],
            },
        ),
    ]
