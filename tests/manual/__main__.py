"""Run the manual's code, and write what it prints and draws back into the manual."""

import argparse
import io
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tests.manual.pages import PAGES, name_of
from tests.manual.running import STAMP, check, run


def save(figure, path, stamp):
    """In 256 colours, which takes a third of the bytes."""
    figure.savefig(drawn := io.BytesIO(), dpi=100)
    (notes := PngInfo()).add_text(STAMP, stamp)
    picture = Image.open(drawn).convert("RGB").quantize(256, kmeans=1, dither=Image.Dither.NONE)
    picture.save(path, optimize=True, pnginfo=notes)


def refresh(page):
    text, outputs = page.read_text(encoding="utf-8"), []
    for block, printed, figure, stamp in run(page):
        if figure:
            save(figure, block.figure, stamp)
        if block.output:
            outputs.append((block.output, printed))
    for shown, printed in reversed(outputs):
        text = text[: shown.start] + printed + text[shown.start + len(shown.text) :]
    page.write_text(text, encoding="utf-8", newline="\n")


parser = argparse.ArgumentParser(prog="python -m tests.manual", description=__doc__)
parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="default: all")
parser.add_argument("--check", action="store_true", help="write nothing, and fail on a difference")
options = parser.parse_args()
for page in map(Path.resolve, options.pages):
    print(name_of(page), flush=True)
    (check if options.check else refresh)(page)
