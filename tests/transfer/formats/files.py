import io
from datetime import UTC, datetime

from conditioning_admin.transfer.formats.csv_file import write_csv
from conditioning_admin.transfer.formats.entries import Entry, Options
from conditioning_admin.transfer.formats.json_file import write_json
from conditioning_admin.transfer.formats.reading import read_file

NOW = datetime(2026, 12, 1, 9, 30, tzinfo=UTC)
ADA = "1497549923779108145"
HEADER = "persona,action,reason,actor_id"
HUG = Entry("Tomori", 4, "reward", "hug", "Was kind", None, ADA, None, 1, NOW, NOW, "was kind")


def written(entries, file_format, *personas):
    out = io.StringIO(newline="")
    {"csv": write_csv, "json": write_json}[file_format](entries, out, "1400000000001000003", *personas)
    return out.getvalue().encode()


def read(content, **options):
    return read_file(content if isinstance(content, bytes) else content.encode(), Options(now=NOW, **options))


def entries_of(content, **options):
    contents = read(content, **options)
    assert contents.problems == []
    return list(contents.entries.values())


def only_problem(content, **options):
    (problem,) = read(content, **options).problems
    return problem.row, problem.field, problem.message.text()
