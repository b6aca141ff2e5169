"""All of the background work.

A job can be killed at any moment, and can overlap with itself in another process, as it does beside
`worker --once`. That command runs them in this order, so a job comes before those that use its results.
"""

from conditioning_admin.services import following, identities, server_deletion
from conditioning_admin.services.alerts import sending
from conditioning_admin.services.changes import nukes, reconciling, retention
from conditioning_admin.services.discord import lookups, permissions
from conditioning_admin.services.history import upkeep
from conditioning_admin.services.triage import checking
from conditioning_admin.services.watching import comparing, probing
from conditioning_admin.worker.schedule import Job, Lane

JOBS = [
    Job("reconcile", reconciling.reconcile, every_seconds=10, lane=Lane.UPKEEP),
    Job("follow erasures", nukes.follow_all, every_seconds=60, lane=Lane.UPKEEP),
    Job("renew identities", identities.renew, every_seconds=600, lane=Lane.UPKEEP),
    Job("watch", probing.watch, every_seconds=1, lane=Lane.WATCHING),
    Job("note watching", upkeep.note_watching, every_seconds=3, lane=Lane.GAPS, at_stop=upkeep.stop_watching),
    Job("watch again", probing.watch_again, every_seconds=60, lane=Lane.WATCHING),
    Job("watch other servers", probing.watch_other_servers, every_seconds=60, lane=Lane.UPKEEP),
    Job("compare in full", comparing.compare, every_seconds=60, lane=Lane.UPKEEP),
    Job(
        "pass on changes",
        following.pass_on,
        every_seconds=1,
        lane=Lane.NOTICES,
        share_of_a_core=0.2,
        run_in_full=following.pass_on_all,
    ),
    Job(
        "check summaries",
        checking.check_some,
        every_seconds=5,
        lane=Lane.UPKEEP,
        run_in_full=checking.check_all,
    ),
    Job("sweep", retention.sweep, every_seconds=600, lane=Lane.UPKEEP),
    Job("expire history", upkeep.expire, every_seconds=600, lane=Lane.UPKEEP),
    Job("end missing servers", server_deletion.end_missing_servers, every_seconds=600, lane=Lane.UPKEEP),
    Job("refresh names", lookups.refresh_names, every_seconds=15, lane=Lane.UPKEEP),
    Job("check sponsors", permissions.check_sponsors, every_seconds=60, lane=Lane.UPKEEP),
    Job("send alerts", sending.send_waiting, every_seconds=1, lane=Lane.ALERTS),
]
