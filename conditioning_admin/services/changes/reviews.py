"""The name that release 1.0.0 gave to `diffs`."""

from conditioning_admin.services.changes.diffs import PersonaDiff, prompt_diffs

__all__ = ["PersonaDiff", "prompt_diffs"]
