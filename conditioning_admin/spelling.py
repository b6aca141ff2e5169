"""Members' text for places that take no markup, such as a menu's option or SVG text."""

from conditioning_admin.findings.hidden import split_hidden


def spelled_out(text: object) -> str:
    """The text, with each hidden character written as its code point."""
    pieces = []
    for piece, is_hidden in split_hidden(str(text)):
        if is_hidden:
            pieces.append(f"[U+{ord(piece):04X}]")
        else:
            pieces.append(piece)
    return "".join(pieces)
