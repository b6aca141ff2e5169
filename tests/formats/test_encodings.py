import pytest

from tests.formats.files import ADA, HEADER, HUG, entries_of, only_problem, read, written


def typed_csv(reasons):
    return HEADER + "".join(f"\r\nTomori,hug,{reason},{ADA}" for reason in reasons)


def reasons_of(content, **options):
    return [entry.reason for entry in entries_of(content, **options)]


@pytest.mark.parametrize(
    ("encoding", "label", "reasons"),
    [
        ("cp1250", "Windows-1250", ["děkuji za pomoc", "to byl skvělý vtip", "příliš dlouhá odpověď"]),
        ("cp1251", "Windows-1251", ["хорошая шутка", "спасибо за помощь", "слишком длинный ответ"]),
        ("cp1252", "Windows-1252", ["très gentille", "réponse trop longue", "ça m’a fait rire"]),
        ("cp1254", "Windows-1254", ["teşekkürler", "çok güzel bir şakaydı", "yanıt çok uzun değil"]),
        ("cp932", "Shift JIS", ["しりとりをした", "返事が長すぎる", "ありがとう"]),
        ("gb18030", "GB18030", ["谢谢你的帮助", "这个笑话很好", "回答太长了"]),
        ("big5", "Big5", ["謝謝你的幫忙", "這個笑話很好", "回答太長了"]),
        ("cp949", "Windows-949", ["도와줘서 고마워", "재미있는 농담이었어", "대답이 너무 길어"]),
    ],
)
def test_excels_code_pages_are_read_and_the_guess_is_shown(encoding, label, reasons):
    data = typed_csv(reasons).encode(encoding)
    (note,) = read(data).notes
    assert reasons_of(data) == reasons
    assert f"read as {label}." in note.text()
    assert reasons[0] in note.text()


def test_an_accent_far_into_the_file_decides_the_guess():
    reasons = ["kind " * 40 + "too"] * 1500 + ["très gentille et ça m’a plu"]
    assert reasons_of(typed_csv(reasons).encode("cp1252"))[-1] == reasons[-1]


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
