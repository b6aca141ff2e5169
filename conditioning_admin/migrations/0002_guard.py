from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0001_initial"),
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
    ]
