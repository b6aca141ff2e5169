"""The few places where a package must call one that it may not import. Receivers run at once."""

from django.dispatch import Signal

server_opened = Signal()
"""Someone is about to read or change `server`. History begins there."""

server_renamed = Signal()
"""Discord has another name or icon for `server_disc_id`. The list of servers keeps a copy."""

about_to_write = Signal()
"""A change of `kind`, or a check if that is None, is next on `server_ref`. An erasure is noticed first."""

rows_held = Signal()
"""A rule's `change` has made `moves`. It is sent in their transaction, so that no alert is lost."""

pin_ended = Signal()
"""`pin` has lost its last row, without a manager unpinning or pruning it."""

rule_changed = Signal()
"""`rule` has been made, changed, switched or removed. It is sent in that transaction."""

change_written = Signal()
"""A person's `change` has been written to these `lineages`. Lessons are chosen afresh."""

plan_shown = Signal()
"""A diff of `plan`, perhaps with an unsaved `rule`, is wanted. The answer is the edits that would follow."""

change_undone = Signal()
"""`change` has been taken back. The answer is whether any holds that came with it were lifted."""
