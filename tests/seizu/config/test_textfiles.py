"""Bytes become the text that was saved."""

import tracemalloc

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from seizu.config.textfiles import UnreadableText, decode, open_text, read_text

NAMES = {
    "cp1252": ["créé", "Größe", "Zoë Müller", "São Paulo – 5 €"],  # noqa: RUF001
    "cp1250": ["Właściciel usługi płatności", "Přístup odepřen, klíč vypršel"],
    "cp1251": ["Почтовый сервер бухгалтерии"],
    "cp1253": ["Διακομιστής αλληλογραφίας"],
    "cp932": ["経理部のメールサーバー"],
    "gb18030": ["财务部门的邮件服务器"],
    "cp949": ["회계 부서의 메일 서버"],
}
LOOKALIKES = [
    "+ADw-a+AD4-",
    "~{<:Ky2;S{#,~}",
    "\x1b$B",
    "\x1b[31m",
    "GIF89a",
    "MZ",
    '<meta charset="cp1251">',
]


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_legacy_file_keeps_its_letters_and_the_guess_is_named(rows):
    for encoding, names in NAMES.items():
        for name in names:
            text = "name\n" + f"{name}\n" * rows
            read, guess = decode(text.encode(encoding))
            assert (read, text.encode(guess)) == (text, text.encode(encoding))


def test_utf8_with_a_stray_byte_is_never_passed_off_as_read_right():
    content = "host,owner\nweb-1,Zoë\n".encode() + b"db-1,\x96\n"
    text, guess = decode(content)
    assert text.encode(guess) == content
    assert [line.partition(",")[0] for line in text.splitlines()] == ["host", "web-1", "db-1"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")) | st.sampled_from(LOOKALIKES)))
@example(["a,b\n" * 100_000, "é"])
def test_valid_utf8_is_never_read_as_anything_else(pieces):
    text = "".join(pieces)
    assert decode(text.encode()) == (text, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_is_streamed_in_any_unicode_encoding_though_its_start_is_ascii(tmp_path, encoding):
    (file := tmp_path / "large").write_text(f"{'x' * 999}\n" * 8000 + "Zoë 東京", encoding=encoding)
    with open_text(file) as lines:
        next(lines)
    tracemalloc.start()
    try:
        with open_text(file) as lines:
            assert {line[:6] for line in lines} == {"xxxxxx", "Zoë 東京"}
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_an_operators_file_is_never_guessed_at(tmp_path):
    (file := tmp_path / ".env").write_text("NEO4J_PASSWORD=Größe\n", encoding="cp1252")
    with pytest.raises(UnreadableText, match="Save it as UTF-8"):
        read_text(file)
