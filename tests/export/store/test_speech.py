import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runtree
from runtree.export import speech
from runtree.export.speech import Speech

KEY = "sk-proj-" + "a1B2" * 10


def spoken(chunks, **options):
    """The stored text after each chunk, and the pieces."""
    with (
        runtree.tracing(handlers=[runtree.RunCollector()], **options),
        runtree.span("m", run_type="llm") as run,
    ):
        voice, texts, pieces = Speech(run), [""], []
        for chunk in chunks:
            voice.hear(chunk)
            if piece := voice.next_piece():
                pieces.append(piece)
                texts.append(texts[-1][: piece.offset] + piece.text)
    return texts, pieces


def in_pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def test_an_unfinished_word_is_held_back_and_chinese_is_not():
    assert spoken(["Hel", "lo the", "re, ", "你好"])[0] == [
        "",
        "Hello ",
        "Hello there, ",
        "Hello there, 你好",
    ]


@given(st.text("ab 好\n.", max_size=40), st.integers(1, 9))
def test_the_pieces_add_up_to_the_text(text, size):
    assert spoken(in_pieces(f"{text} ", size))[0][-1] == f"{text} "


@pytest.mark.parametrize("size", [1, 3, 7])
@pytest.mark.parametrize(
    "secret",
    [
        f"use {KEY} now",
        "postgres://app:a1B2$a1B2@db/main",
        "redis://:a1B2@a1B2.a1B2@cache/0",
        "git clone https://a1B2.a1B2%a1B2@example.com/x",
        'set "password": "a1B2 a1B2" there',
        "Authorization: Bearer a1B2a1B2.a1B2a1B2a1B2a1B2",
        "-----BEGIN RSA PRIVATE KEY-----\n" + ("a1B2" * 16 + "\n") * 80 + "-----END RSA PRIVATE KEY-----",
    ],
    ids=["key", "url", "at", "user", "named", "bearer", "pem"],
)
def test_no_piece_holds_any_of_a_secret(secret, size):
    texts, pieces = spoken(["word " * 810, *in_pieces(f"{secret}\nThe end.", size)])
    assert [piece.text for piece in pieces if re.search("a1|B2", piece.text)] == []
    assert "[REDACTED]" in texts[-1]
    assert texts[-1].endswith("The end.")


def test_a_users_rule_sees_several_words_before_any_is_stored():
    def rule(text):
        return re.sub(r"(\d{4} ){3}\d{4}", "CARD", text)

    texts, _ = spoken(in_pieces("pay with 4111 1111 1111 1111 " + "please " * 30, 2), redact=rule)
    assert texts[-1].startswith("pay with CARD please")
    assert not any("4111" in text for text in texts)


def test_a_long_text_is_masked_a_window_at_a_time():
    sizes = []
    texts, pieces = spoken(["some words here. "] * 3000, redact=lambda text: sizes.append(len(text)) or text)
    assert texts[-1] == ("some words here. " * 3000)[: -speech.RULE_REACH]
    assert sum(len(piece.text) for piece in pieces) == len(texts[-1])
    assert max(sizes) < 5000


def test_text_beyond_the_limit_waits_for_the_runs_end(monkeypatch):
    monkeypatch.setattr(speech, "MOST_CHARACTERS", 10)
    assert spoken(["one ", "two ", "three ", "a "])[0][-1] == "one two "
