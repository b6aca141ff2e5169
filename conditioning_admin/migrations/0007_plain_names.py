from django.db import migrations, models

_WITH_AN_ACTOR = [
    "alert",
    "approval",
    "findinggiver",
    "heldrow",
    "notice",
    "pastrow",
    "pin",
    "rule",
    "savedmove",
    "trustedmember",
]


class Migration(migrations.Migration):
    dependencies = [("conditioning_admin", "0006_guarding")]

    operations = [
        migrations.RemoveConstraint("trustedmember", "trusted_once"),
        migrations.RemoveConstraint("lineagelook", "one_look_per_lineage"),
        migrations.RemoveIndex("heldrow", "held_by_actor"),
        migrations.RenameModel("Marker", "Checkpoint"),
        migrations.RenameModel("LineageLook", "LineageCheck"),
        migrations.RenameField("lineagecheck", "looked_at", "checked_at"),
        migrations.AlterField(
            "lineagecheck",
            "summary",
            models.ForeignKey(
                "conditioning_admin.serversummary", models.CASCADE, related_name="checks", db_index=False
            ),
        ),
        migrations.RenameField("savedflag", "subject", "owner_ref"),
        *(migrations.RenameField(model, "subject", "actor_ref") for model in _WITH_AN_ACTOR),
        migrations.AddIndex(
            "heldrow", models.Index(fields=["server_ref", "actor_ref"], name="held_by_actor")
        ),
        migrations.AddConstraint(
            "trustedmember",
            models.UniqueConstraint(fields=("server_disc_id", "actor_ref"), name="trusted_once"),
        ),
        migrations.AddConstraint(
            "lineagecheck",
            models.UniqueConstraint(fields=("summary", "lineage"), name="one_check_per_lineage"),
        ),
    ]
