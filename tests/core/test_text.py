import codecs

import pytest

from haltpoint.core.errors import OverLimit
from haltpoint.core.text import decode, read_text


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
    ],
)
def test_usual_encodings_and_line_ends_give_the_same_text(mark, encoding):
    assert decode(mark + "café\r\n€\rend\n".encode(encoding)) == "café\n€\nend\n"


@pytest.mark.parametrize("data", [b"a\x81", codecs.BOM_UTF16_LE + b"a\0b"])
def test_undecodable_bytes_are_replaced(data):
    assert decode(data) == "a\ufffd"


def test_file_is_read_up_to_the_limit_and_refused_past_it(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"12345")

    assert read_text(path, 5) == "12345"
    with pytest.raises(OverLimit, match="larger than 4 bytes"):
        read_text(path, 4)
