"""The shapes of ids in a URL."""

from django.urls.converters import IntConverter, StringConverter


class ServerId(StringConverter):
    """A Discord id or, standalone, whatever id another bot has for a server."""

    regex = "[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}"


class Where(StringConverter):
    regex = "personas/[0-9]{1,15}|lineages/-?[0-9]{1,19}"


class Id(IntConverter):
    regex = "[0-9]{1,15}"


class ActorId(StringConverter):
    """A member such as `u12`, or a persona such as `p3`."""

    regex = "[up][0-9]{1,10}"
