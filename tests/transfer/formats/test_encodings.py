import pytest

from tests.transfer.formats.corpus import outcome_of, samples
from tests.transfer.formats.files import ADA, HEADER, HUG, entries_of, only_problem, read, written


def typed_csv(reasons):
    return HEADER + "".join(f"\r\nTomori,hug,{reason},{ADA}" for reason in reasons)


def reasons_of(content, **options):
    return [entry.reason for entry in entries_of(content, **options)]


@pytest.mark.parametrize(
    ("encoding", "label", "reasons"),
    [
        ("cp1251", "Windows-1251", ["хорошая шутка", "спасибо за помощь", "слишком длинный ответ"]),
        ("cp1252", "Windows-1252", ["didn’t listen", "said “thank you”", "well… no"]),
        ("cp932", "Shift JIS", ["しりとりをした", "返事が長すぎる", "ありがとう"]),
        ("gb18030", "GB18030", ["谢谢你的帮助", "这个笑话很好", "回答太长了"]),
        ("big5", "Big5", ["謝謝你的幫忙", "這個笑話很好", "回答太長了"]),
        ("cp949", "Windows-949", ["도와줘서 고마워", "재미있는 농담이었어", "대답이 너무 길어"]),
    ],
)
def test_a_clear_encoding_asks_nothing_and_is_named(encoding, label, reasons):
    data = typed_csv(reasons).encode(encoding)
    (note,) = read(data).notes
    assert reasons_of(data) == reasons
    assert f"read as {label}." in note.text()
    assert reasons[0] in note.text()


def test_no_short_file_is_garbled():
    assert [sample for sample in samples(seed=0) if outcome_of(sample) == "garbled"] == []


@pytest.mark.parametrize(
    ("encoding", "reasons"),
    [
        ("cp1252", ["añade"]),
        ("cp1252", ["você"]),
        ("cp1250", ["dziękuję za pomoc", "za długa odpowiedź"]),
        ("cp1254", ["sağ ol"]),
        ("cp1258", ["ca\u0309m ơn"]),
        ("big5hkscs", ["好"]),
        ("cp932", ["おはようと言ってくれた", "最高", "最高"]),
        ("cp1252", ["kind " * 40 + "too"] * 1500 + ["très gentille et ça m’a plu"]),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_an_unclear_file_gives_no_rows_and_offers_its_right_reading(encoding, reasons):
    contents = read(typed_csv(reasons).encode(encoding))
    assert contents.entries == {}
    offered = {reading.encoding: reading.sample for reading in contents.unclear_encoding.readings}
    assert offered[encoding].split(" … ")[0] in reasons


def test_readings_that_agree_on_the_first_accent_are_shown_where_they_differ():
    readings = read(typed_csv(["café", "olé", "añade"]).encode("cp1252")).unclear_encoding.readings
    offered = {reading.encoding: reading.sample for reading in readings}
    assert (offered["cp1252"], offered["cp1250"]) == ("café … añade", "café … ańade")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("reason", ["très gentil", "didn’t", "хорошая шутка", "谢谢你的帮助", "kind"])
def test_one_bad_byte_in_utf8_is_refused_with_its_line(reason, line_end):
    text = typed_csv([reason] * 30 + ["bro?ken", reason]).replace("\r\n", line_end)
    assert "line 32 is the first that is not UTF-8" in only_problem(text.encode().replace(b"?", b"\xe9"))[2]


@pytest.mark.parametrize("encoding", ["mac_roman", "ISO-8859-15", "utf-16-le"])
def test_a_chosen_encoding_overrides_the_guess(encoding):
    assert reasons_of(typed_csv(["café"]).encode(encoding), encoding=encoding) == ["café"]


def test_choosing_utf8_allows_for_a_byte_order_mark():
    assert entries_of(b"\xef\xbb\xbf" + written([HUG], "json"), encoding="utf-8") == [HUG]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_chosen_encoding_that_does_not_fit_is_refused(encoding):
    _row, _field, text = only_problem(typed_csv(["café"]).encode("cp1252"), encoding=encoding)
    assert f"is not in {encoding.upper()}" in text


def test_the_line_that_does_not_decode_is_named():
    data = typed_csv(["café", "kind"]).encode() + b"\r\nTomori,hug,caf\xe9,1"
    assert "Line 4 is damaged" in only_problem(data, encoding="utf-8")[2]


@pytest.mark.parametrize("name", ["klingon", "zip", "utf\x008"])
def test_an_unknown_encoding_is_named(name):
    assert "is not an encoding" in only_problem(typed_csv(["kind"]), encoding=name)[2]


@pytest.mark.parametrize("file_format", ["json", "csv"])
@pytest.mark.parametrize("reason", ["<meta charset=windows-1251> café", "# coding: cp1252 café"])
def test_a_reason_cannot_change_the_encoding_of_an_export(file_format, reason):
    assert reasons_of(written([HUG._replace(reason=reason)], file_format)) == [reason]


@pytest.mark.parametrize(
    ("reason", "encoding"),
    [("añade una lección", "mac-roman"), ("schöne Antwort", "cp850"), ("гарна відповідь її", "koi8-u")],
)
def test_a_rarer_code_page_is_not_taken_for_a_common_one(reason, encoding):
    assert "UTF-8" in only_problem(typed_csv([reason]).encode(encoding))[2]


def test_a_codec_that_cannot_say_where_it_failed_is_refused_too():
    assert "is damaged" in only_problem(typed_csv(["café"]).encode("cp1252"), encoding="idna")[2]
