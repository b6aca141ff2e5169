from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="change",
            name="line",
            field=models.JSONField(null=True),
        ),
    ]
