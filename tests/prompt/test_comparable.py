import pytest

from conditioning_admin.prompt.folding import comparable


@pytest.mark.parametrize(
    "reasons",
    [
        ["good joke", "Good joke!", "ｇｏｏｄ joke", "go\u200bod  joke..."],
        ["didn't spoil it", "didnt spoil it", "didn’t spoil it"],
        ["面白い冗談を言った", "面白い冗談を言った！", "面白い冗談を言った。"],
        ["¡qué bien!", "Qué bien"],
        ["😂", "\u200b😂"],
    ],
)
def test_one_thing_said_in_several_ways_is_one_reason(reasons):
    assert len(set(map(comparable, reasons))) == 1


@pytest.mark.parametrize(
    "reasons",
    [
        ["good joke", "bad joke"],
        ["answered question 12", "answered question 13"],
        ["was very helpful today", "was very unhelpful today"],
        ["remembered my birthday this year", "never remembered my birthday this year"],
        ["explained the whole chapter well", "explained the whole chapter badly"],
        ["今日はちゃんと宿題を最後まで手伝ってくれた", "今日はちゃんと宿題を最後まで手伝ってくれない"],
        ["😂", "😡"],
        ["has spoiled the ending", "hasn't spoiled the ending"],
        ["rated it 1.5", "rated it 15"],
        ["+1", "-1"],
        ["你的回答太长了", "你的回答太短了"],
        ["talking about politics", "stop talking about politics"],
        ["nói chuyện lịch sự", "không nói chuyện lịch sự"],
        ["helped with C++", "helped with C#", "helped with C"],
        ["respondió con groserías", "respondió sin groserías"],
        ["respondeu com educação", "respondeu sem educação"],
        ["返事がいつもより早かった", "返事がいつもより遅かった"],
        ["no more jokes", "no, more jokes"],
        ["that answer 👍", "that answer 👎", "that answer"],
        ["?", "!"],
    ],
)
def test_a_small_edit_that_changes_the_meaning_makes_another_reason(reasons):
    assert len(set(map(comparable, reasons))) == len(reasons)
