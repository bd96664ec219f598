"""The README and the pages under docs/, parsed as GitHub shows them."""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    place: str
    """Its page and the anchor of the heading above it, such as `rest.md#files`."""
    language: str
    text: str


@dataclass
class Page:
    anchors: list = field(default_factory=list)
    links: list = field(default_factory=list)
    blocks: list = field(default_factory=list)


def read_page(path):
    page = Page()
    tokens = MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))
    for token, before in zip(tokens, [None, *tokens], strict=False):
        if token.type in ("fence", "code_block"):
            page.blocks.append(Block(f"{path.name}#{page.anchors[-1]}", token.info, token.content))
        elif token.type == "inline":
            targets = (child.attrs.get("href") or child.attrs.get("src") for child in token.children)
            page.links.extend(filter(None, targets))
            if before.type == "heading_open":
                page.anchors.append(_anchor("".join(child.content for child in token.children)))
    return page


def _anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


PAGES = {path: read_page(path) for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCKS = [block for page in PAGES.values() for block in page.blocks]


def settings_under(place):
    """The settings of a heading's `dotenv` block, as Seizu reads them."""
    from seizu.config import Config

    (text,) = (block.text for block in BLOCKS if (block.place, block.language) == (place, "dotenv"))
    values = dotenv_values(stream=io.StringIO(text))
    read = Config(**values)
    return {name: getattr(read, name) for name in values}
