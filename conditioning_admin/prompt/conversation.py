"""The messages that a chat model gets, as far as we can know them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from conditioning_admin.prompt.mentions import Names, convert_mentions, expand_macros
from conditioning_admin.prompt.text import trim

AUTHOR = "User"
"""Who is speaking. It is what `{user}` becomes in the block."""

_UNPAIRED = "__UNPAIRED_SAMPLE_DIALOGUE__"
_IF = r"\{\{\s*if\s"
_INNERMOST_TOOL_BLOCK = re.compile(
    _IF + r"\s*+(?P<negated>!?)\s*+tool:[^{}]*\}\}(?P<inside>(?:(?!" + _IF + r").)*?)\{\{\s*/if\s*\}\}",
    re.DOTALL | re.IGNORECASE,
)
_FORMATTED_USER = re.compile(r"\{\s*user_formatted\s*\}", re.IGNORECASE)
_ELSE = re.compile(r"\{\{\s*else\s*\}\}", re.IGNORECASE)
_RANDOM = re.compile(r"\{(?P<double>\{)?\s*random\s*:(?P<options>[^{}]+)\}(?(double)\})", re.IGNORECASE)

Message = dict[str, str]


@dataclass(frozen=True)
class OwnPrompt:
    """What a server and a persona say before the feedback."""

    servers: str = ""
    personas: str = ""
    attributes: Sequence[str] = ()
    sample_inputs: Sequence[str] = ()
    sample_answers: Sequence[str] = ()

    @property
    def text(self) -> str:
        return "\n".join(
            [self.servers, self.personas, *self.attributes, *self.sample_inputs, *self.sample_answers]
        )


def conversation(own: OwnPrompt, name: str, names: Names, block: str, said: str) -> list[Message]:
    """The block has its names already, and goes in as it is."""

    def filled(text: str) -> str:
        text = _FORMATTED_USER.sub("{user}", _without_tools(text))
        text = expand_macros(convert_mentions(text, names), name)
        return _RANDOM.sub(_first_option, text)

    parts = [filled(own.servers), filled(own.personas), filled("\n".join(own.attributes)), block]
    turns = [("system", "\n\n".join(filter(trim, parts)))]
    if len(own.sample_inputs) == len(own.sample_answers):
        for sample, answer in zip(own.sample_inputs, map(filled, own.sample_answers), strict=True):
            if sample != _UNPAIRED:
                turns.append(("user", filled(sample)))
            turns.append(("assistant", answer if answer.startswith(f"{name}:") else f"{name}: {answer}"))
    turns.append(("user", f"{AUTHOR}: {said}"))
    # Some providers refuse an empty message.
    return [{"role": role, "content": content} for role, content in turns if trim(content)]


def _without_tools(text: str) -> str:
    """We offer the model no tools, so each condition on one is decided as if the bot had none."""

    def branch(block: re.Match[str]) -> str:
        then, otherwise, *_rest = *_ELSE.split(block["inside"], maxsplit=1), ""
        return then if block["negated"] else otherwise

    while _INNERMOST_TOOL_BLOCK.search(text):
        text = _INNERMOST_TOOL_BLOCK.sub(branch, text)
    return text


def _first_option(macro: re.Match[str]) -> str:
    """Not a random one, so that two prompts differ only in their feedback."""
    options = macro["options"]
    return trim(options[1:].split("::")[0] if options.startswith(":") else options.split(",")[0])
