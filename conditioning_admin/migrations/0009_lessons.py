from django.db import migrations, models

import conditioning_admin.history.models


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0008_open_choices"),
    ]

    operations = [
        migrations.CreateModel(
            name="DueChoice",
            fields=[
                ("server_disc_id", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.AlterField(
            model_name="version",
            name="cause",
            field=models.CharField(choices=conditioning_admin.history.models.cause_choices, max_length=10),
        ),
        migrations.CreateModel(
            name="Wording",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_disc_id", models.CharField(max_length=100)),
                ("digest", models.CharField(max_length=32)),
                ("lesson", models.CharField(max_length=32)),
                ("is_filler", models.BooleanField(null=True)),
                ("picked_group", models.CharField(default="", max_length=32)),
                ("split_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("server_disc_id", "digest"), name="one_wording")
                ],
            },
        ),
    ]
