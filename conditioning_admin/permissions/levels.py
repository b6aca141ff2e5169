from enum import IntEnum


class Level(IntEnum):
    """How much someone may do on a server. Each level includes those below it."""

    VIEWER = 1
    MANAGER = 2
    OPERATOR = 3
