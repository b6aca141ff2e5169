"""All of the background work.

A job can be killed at any moment, and can overlap with itself in another process, as it does beside
`worker --once`. That command runs them in this order, so a job comes before those that use its results.
"""

from conditioning_admin.accounts import sharing
from conditioning_admin.alerts import outages, sending
from conditioning_admin.asking import services as asking
from conditioning_admin.discord import lookups
from conditioning_admin.history import versions
from conditioning_admin.ledger import settling
from conditioning_admin.lessons import choosing
from conditioning_admin.review import following, summarising
from conditioning_admin.rules import identities, watching
from conditioning_admin.servers import erasure
from conditioning_admin.worker import sweep
from conditioning_admin.worker.loop import Job, Lane


def choose_all() -> None:
    choosing.choose_all()
    following.pass_on_all()  # So that history has what was chosen.


JOBS = [
    Job("reconcile", settling.reconcile, every_seconds=10),
    Job("follow erasures", erasure.follow_all, every_seconds=60),
    Job("renew identities", identities.renew, every_seconds=600),
    Job("watch", watching.watch, every_seconds=1, lane=Lane.WATCHING),
    Job(
        "note watching",
        watching.note_watching,
        every_seconds=3,
        lane=Lane.GAPS,
        at_stop=watching.stop_watching,
    ),
    Job("watch again", watching.watch_again, every_seconds=60, lane=Lane.WATCHING),
    Job("watch other servers", watching.watch_other_servers, every_seconds=60),
    Job("compare in full", watching.compare, every_seconds=60),
    Job(
        "pass on changes",
        following.pass_on,
        every_seconds=1,
        lane=Lane.NOTICES,
        share_of_a_core=0.2,
        run_in_full=following.pass_on_all,
    ),
    Job("note fading", choosing.note_fading, every_seconds=3600),
    Job("choose lessons", choosing.choose_due, every_seconds=5, run_in_full=choose_all),
    Job("check summaries", summarising.check_some, every_seconds=5, run_in_full=summarising.check_all),
    Job("sweep", sweep.sweep, every_seconds=600),
    Job("expire history", versions.expire, every_seconds=600),
    Job("end missing servers", erasure.end_missing_servers, every_seconds=600),
    Job("refresh names", lookups.refresh_names, every_seconds=15),
    Job("check sponsors", sharing.check_sponsors, every_seconds=60),
    Job("tell of an outage", outages.tell_of_outage, every_seconds=10, lane=Lane.ALERTS),
    Job("send alerts", sending.send_waiting, every_seconds=1, lane=Lane.ALERTS),
    Job("ask the model", asking.answer_questions, every_seconds=0.5, lane=Lane.MODEL),
]
