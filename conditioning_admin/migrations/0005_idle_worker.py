from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("conditioning_admin", "0004_ledger")]

    operations = [migrations.RemoveField(model_name="serversummary", name="due_at")]
