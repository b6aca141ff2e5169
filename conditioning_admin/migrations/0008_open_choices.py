from django.db import migrations, models

import conditioning_admin.ledger.models
import conditioning_admin.rules.models


class Migration(migrations.Migration):
    dependencies = [
        ("conditioning_admin", "0007_plain_names"),
    ]

    operations = [
        migrations.AlterField(
            model_name="change",
            name="kind",
            field=models.CharField(choices=conditioning_admin.ledger.models.kind_choices, max_length=20),
        ),
        migrations.AlterField(
            model_name="rule",
            name="kind",
            field=models.CharField(choices=conditioning_admin.rules.models.kind_choices, max_length=20),
        ),
    ]
