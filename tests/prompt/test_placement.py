import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conditioning_admin.prompt.turn import Model, Node, Part, Preset, outline

MAIN = Node("main", "Main", 0)
LAST = Node("jailbreak", "Last word", 9)
HISTORY = Node("chatHistory", "History", 5, is_marker=True)


def order(*nodes, **turn):
    return [getattr(part, "identifier", part) for part in outline(Preset("P", nodes), **turn).parts]


def test_without_a_preset_the_block_sits_between_the_lorebook_and_the_people():
    expected = ("system", "server", "lorebook", "conditioning", "people", "samples", "history")
    assert outline(None).parts == expected


@pytest.mark.parametrize(
    ("examples_at", "expected"),
    [
        (2, ["main", "conditioning", "dialogueExamples", "chatHistory", "jailbreak"]),
        (7, ["main", "conditioning", "chatHistory", "dialogueExamples", "jailbreak"]),
    ],
)
def test_the_block_comes_before_the_first_anchor_in_node_order(examples_at, expected):
    assert order(LAST, HISTORY, Node("dialogueExamples", "", examples_at, is_marker=True), MAIN) == expected


@pytest.mark.parametrize("flag", [{"is_enabled": False}, {"is_comment": True}, {"is_depth_injection": True}])
def test_disabled_nodes_comments_and_depth_injections_are_never_anchors(flag):
    examples = Node("dialogueExamples", "", -1, is_marker=True, **flag)
    assert order(examples, MAIN, HISTORY) == ["main", "conditioning", "chatHistory"]


def test_a_node_that_only_borrows_an_anchors_identifier_is_no_anchor():
    assert order(Node("chatHistory", "", 1), LAST) == ["chatHistory", "jailbreak", "conditioning"]


def test_with_no_anchor_the_block_follows_the_last_node():
    assert order(MAIN, Node("scenario", "", 1, is_marker=True)) == ["main", "scenario", "conditioning"]


@pytest.mark.parametrize("turn", [{"novelai": True}, {"impersonation": True}])
def test_novelai_and_impersonation_have_neither_the_block_nor_the_preset(turn):
    assert order(MAIN, HISTORY, **turn) == ["system", "server", "lorebook", "people", "samples", "history"]


def test_novelai_has_no_tools_whatever_its_row_says():
    assert not Model("novelai", "kayra", declares_tools=True).has_tools
    assert Model("google", "gemini", declares_tools=True).has_tools


identifiers = st.sampled_from(["main", "chatHistory", "dialogueExamples"])
nodes = st.builds(Node, identifiers, st.just(""), st.integers(0, 5), *[st.booleans()] * 4)


@settings(derandomize=True)
@given(st.lists(nodes, max_size=8))
def test_a_preset_moves_the_block_but_never_drops_or_repeats_it(nodes):
    parts = outline(Preset("P", tuple(nodes))).parts
    assert parts.count(Part.CONDITIONING) == 1
    assert not any(node.is_anchor for node in parts[: parts.index(Part.CONDITIONING)])
