import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haltpoint.dap.framing import MAX_NOISE_BYTES, Decoder, FramingError, encode

TEXT = st.text('aé😀\r\n"\\{', max_size=8) | st.just("Content-Length: 5\r\n\r\n")
MESSAGES = st.dictionaries(TEXT, TEXT | st.integers() | st.lists(TEXT, max_size=2), max_size=3)
HEADERS = st.sampled_from(
    [
        b"Content-Length: %d\r\n\r\n",
        b"content-length:%d\n\n",
        b"Content-Length: %d\r\nContent-Type: application/json\r\n\r\n",
        b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n",
        b"Listening...\n\nContent-Length: %d\r\n\r\n",
        b"log: wrote content-length: header\nContent-Length: %d\r\n\r\n",
    ]
)


def framed(body, header=b"Content-Length: %d\r\n\r\n"):
    return header % len(body) + body


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(HEADERS, MESSAGES), min_size=1, max_size=4), st.data())
def test_stream_cut_anywhere_gives_the_same_messages(sent, data):
    stream = b"".join(framed(json.dumps(body, ensure_ascii=False).encode(), header) for header, body in sent)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=8)))

    for edges in ([0, *cuts, len(stream)], range(len(stream) + 1)):
        decoder = Decoder()
        received = [message for start, end in pairwise(edges) for message in decoder.feed(stream[start:end])]
        assert received == [body for _, body in sent]


def test_lone_surrogates_survive_a_round_trip():
    assert Decoder().feed(encode({"path": "é\udcff"})) == [{"path": "é\udcff"}]


def test_undecodable_bytes_are_escaped_and_raw_control_characters_kept():
    assert Decoder().feed(framed(b'{"output": "caf\xe9\t\xc3\xa9"}')) == [{"output": "caf\\xe9\té"}]


def test_stray_text_and_broken_bodies_become_noise():
    decoder = Decoder()

    messages = decoder.feed(b"hello " + framed(b"{oops") + framed(b"[1]") + encode({"a": 1}) + b" bye")

    assert (messages, decoder.noise) == ([{"a": 1}], "hello {oops[1] bye")


def test_endless_noise_keeps_only_its_end():
    decoder = Decoder()

    decoder.feed(b"x" * 1_000_000 + b"end")

    assert decoder.noise == "x" * (MAX_NOISE_BYTES - 3) + "end"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (b"Content-Length: -1\r\n\r\n", "Content-Length '-1'"),
        (b"Content-Length: 99999999999\r\n\r\n", "more than 64 MB"),
        (b"Content-Length: " + b"1" * 9000, "a header of more than"),
        (framed(b"[" * 300 + b"]" * 300), "nested"),
        (framed(b"[" * 100_000 + b"]" * 100_000), "nested"),
    ],
    ids=["negative", "huge", "endless header", "deep", "deeper than the stack"],
)
def test_fault_is_named_and_earlier_messages_are_kept(fault, words):
    with pytest.raises(FramingError, match=words) as caught:
        Decoder().feed(encode({"a": 1}) + fault)

    assert caught.value.messages == [{"a": 1}]
