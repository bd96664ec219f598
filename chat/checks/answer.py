"""An answer's Markdown as lines, sentences and words, which is all of its form that the checks need."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Form = Literal["prose", "heading", "item", "row", "code"]

# Chinese, Japanese and Korean put no space around a name, so their letters end a word.
LETTER = r"[^\W\u1100-\u11ff\u2e80-\ud7ff\uf900-\uffff]"
WORD = re.compile(rf"{LETTER}++(?>(?:(?:://|[.@/:+-]++){LETTER}++)*)")

_PLAIN, _BOLD, _CODE = " ", "b", "c"
_FENCE = re.compile(r"\s*(?:```|~~~)")
_ITEM = re.compile(r"(\s*)(?:[-*+•]|[0-9]{1,3}[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+")
_RULE = re.compile(r"[\s|:-]+")
_MARKUP = re.compile(
    r"`(?P<code>[^`]{1,500})`|\*\*(?P<bold>.{1,500}?)\*\*|\[(?P<link>[^\[\]]{1,500})\]\([^()\s]*\)|\\(?P<escaped>\W)"
    r"|(?<![\w*])(?P<mark>__|[*_])(?P<slanted>[^\s*_][^*]{0,200}?)(?P=mark)(?![\w*])"
)
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bca)(?<!\bapprox)(?<!\bvs)"
    r"(?!(?<=[0-9])\. (?:Jan|Feb|Mär|Apr|Mai|Ju[nl]i|Aug|Sep|Okt|Nov|Dez))"
    r"[.!?](?:\s+|$)|[。！？।]"
)
_TYPOGRAPHY = str.maketrans("\u2010\u2011\u2019", "--'")


@dataclass(frozen=True)
class Word:
    text: str
    key: str
    start: int
    end: int
    is_quoted: bool
    """It is alone in backticks."""
    is_bold: bool
    in_command: bool


@dataclass(eq=False)
class Sentence:
    """A sentence or a table's cell, without its markup."""

    text: str
    styles: str
    line: "Line"
    header: str = ""

    @cached_property
    def words(self) -> list[Word]:
        words = []
        for match in WORD.finditer(self.text):
            start, end = match.span()
            is_code = self.is_code(start)
            is_alone = is_code and _CODE not in self.styles[max(start - 1, 0) : start] + self.styles[end : end + 1]
            is_quoted = is_alone and self.line.form != "code"
            is_bold = self.styles[start] == _BOLD
            words.append(Word(match[0], match[0].lower(), start, end, is_quoted, is_bold, is_code and not is_quoted))
        return words

    def is_code(self, position: int) -> bool:
        return self.styles[position] == _CODE


@dataclass(eq=False)
class Line:
    form: Form
    indent: int = 0
    sentences: list[Sentence] = field(default_factory=list)
    leads_to: list["Line"] = field(default_factory=list)
    """The items or rows of the list or table that it introduces."""
    follows: "Line | None" = None
    """The line that introduces its list, or else the line before."""

    @cached_property
    def words(self) -> list[Word]:
        return [word for sentence in self.sentences for word in sentence.words]


class Answer:
    def __init__(self, markdown: str) -> None:
        self.lines = list(_lines(markdown.translate(_TYPOGRAPHY)))
        self.sentences = [sentence for line in self.lines for sentence in line.sentences]
        self.prose = [sentence for sentence in self.sentences if sentence.line.form != "code"]
        self.text = "\n".join(sentence.text for sentence in self.prose)
        self.keys = {word.key for sentence in self.sentences for word in sentence.words}
        self.lists = _lists(self.lines)


def _lines(markdown: str) -> Iterator[Line]:
    source, in_fence, in_list = markdown.splitlines(), False, False
    headers: list[str] = []
    for text, following in zip(source, [*source[1:], ""], strict=False):
        if _FENCE.match(text):
            in_fence = not in_fence
        elif not text.strip() or _RULE.fullmatch(text):
            headers = headers if text.strip() else []
        elif in_fence or (text.startswith("    ") and not in_list):
            line = Line("code")
            line.sentences.append(Sentence(text, _CODE * len(text), line))
            yield line
        elif "|" in text and "|" in following and _RULE.fullmatch(following):
            headers = [_unmarked(cell)[0] for cell in _cells(text)]
        elif headers:
            line = Line("row")
            cells = zip(_cells(text), headers, strict=False)
            line.sentences += [Sentence(*_unmarked(cell), line, header) for cell, header in cells]
            yield line
        else:
            line = _written_line(text.lstrip("> ") if text.startswith(">") else text)
            in_list = line.form == "item" or (in_list and text.startswith(" "))
            yield line


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", text.strip().strip("|"))]


def _written_line(text: str) -> Line:
    if start := _ITEM.match(text):
        line = Line("item", len(start[1]))
    elif start := _HEADING.match(text):
        line = Line("heading")
    else:
        line = Line("prose", len(text) - len(text.lstrip()))
    plain, styles = _unmarked(text[start.end() if start else 0 :].strip())
    ends = [end.end() for end in _SENTENCE_END.finditer(plain) if styles[end.start()] != _CODE]
    for first, last in zip([0, *ends], [*ends, len(plain)], strict=True):
        if sentence := plain[first:last].rstrip():
            line.sentences.append(Sentence(sentence, styles[first : first + len(sentence)], line))
    return line


def _unmarked(text: str, style: str = _PLAIN) -> tuple[str, str]:
    """Give the text without its markup, and a letter for the style of each character."""
    pieces, position = [], 0
    for match in _MARKUP.finditer(text):
        pieces.append((text[position : match.start()], style * (match.start() - position)))
        if code := match["code"]:
            pieces.append((code, _CODE * len(code)))
        elif bold := match["bold"]:
            pieces.append(_unmarked(bold, _BOLD))
        else:
            pieces.append(_unmarked(match["link"] or match["slanted"] or match["escaped"], style))
        position = match.end()
    pieces.append((text[position:], style * (len(text) - position)))
    return "".join(piece for piece, _ in pieces), "".join(styles for _, styles in pieces)


def _lists(lines: list[Line]) -> list[list[Line]]:
    """Give each list's outermost items and each table's rows, and tie them to the line before."""
    lists: list[list[Line]] = []
    current: list[Line] = []
    for before, line in zip([None, *lines], lines, strict=False):
        line.follows = current[0].follows if current and line.form == current[0].form else before
        if current and line.indent > current[0].indent:
            continue
        if line.form not in ("item", "row"):
            current = []
        elif current and current[0].form == line.form:
            current.append(line)
        else:
            lists.append(current := [line])
            if before and before.form in ("prose", "heading"):
                before.leads_to = current
    return lists
