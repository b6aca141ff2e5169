"""Counts in words, such as "3 groups", for use inside a sentence."""

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import ngettext


def groups_phrase(count: int) -> str:
    return ngettext("%s group", "%s groups", count) % intcomma(count)


def rows_phrase(count: int) -> str:
    return ngettext("%s row", "%s rows", count) % intcomma(count)
