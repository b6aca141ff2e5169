import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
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
