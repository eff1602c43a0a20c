"""The README and the manual, read as their code blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
OUTPUT, VARYING = "Output", "Output (yours will differ)"

_FENCE = re.compile(r'^```(\w*)(?: title="(.*)")?\n((?s:.*?))^```$', re.MULTILINE)
_FIGURE = re.compile(r"\s*!\[[^\]]+\]\((\S+)\)")


@dataclass
class Block:
    language: str
    title: str
    text: str
    start: int  # of its text, in the page
    line: int
    output: "Block | None" = None  # the block that shows what this one prints
    figure: Path | None = None  # the picture that follows it, or its output

    @property
    def need(self):
        """What a block titled "Needs a GPU" or the like cannot run without."""
        return self.title.removeprefix("Needs ") if self.title.startswith("Needs ") else None


def blocks(page):
    text, found = page.read_text(encoding="utf-8"), []
    for fence in _FENCE.finditer(text):
        start = fence.start(3)
        block = Block(fence[1], fence[2] or "", fence[3], start, text.count("\n", 0, start))
        if block.title in (OUTPUT, VARYING):
            found[-1].output = block
        else:
            found.append(block)
        if link := _FIGURE.match(text, fence.end()):
            found[-1].figure = (page.parent / link[1]).resolve()
    return found


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")
