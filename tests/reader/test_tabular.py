import json

import pyarrow as pa
import pytest

from turnscope_reader.tabular import Format, formatted


def text(columns, format, width=None):
    return formatted(pa.table(columns), format, width).decode()


def test_a_table_is_aligned_by_cells_and_fits_its_room():
    assert text({"city": ["京都", "x" * 40], "n": [1, None]}, Format.TABLE, width=24).splitlines() == [
        "city                   n",
        "──────────────────  ────",
        "京都                   1",
        "xxxxxxxxxxxxxxxxx…  NULL",
    ]


def test_csv_text_never_becomes_a_formula_and_numbers_stay_numbers():
    assert text({"t": ["=1+1", " -x", "@y"], "n": [-1, 2, None]}, Format.CSV) == "t,n\n'=1+1,-1\n' -x,2\n'@y,\n"


def test_markdown_cells_stay_text():
    assert text({"a_b": ["x|<b>\n[y]"]}, Format.MARKDOWN) == "| a_b |\n| --- |\n| x\\|\\<b\\><br>\\[y\\] |\n"


def test_json_keeps_every_character_and_every_column():
    table = pa.table([["\x1b\x9b京"], [2]], names=["a", "a"])
    assert json.loads(formatted(table, Format.JSON)) == [{"a": "\x1b\x9b京", "a_1": 2}]


@pytest.mark.parametrize("format", [Format.TABLE, Format.CSV, Format.JSON, Format.MARKDOWN])
def test_no_control_code_reaches_the_terminal(format):
    assert not set(text({"\x1b[2J": ["\x1b]52;c;eA==\x07\x9b"]}, format)) & set("\x1b\x07\x9b")
