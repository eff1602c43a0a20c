from tests.manual.pages import ROOT
from tests.manual.running import check


def test_the_how_to_page_runs():
    check(ROOT / "docs/how-to/gpu.md", having="a GPU")
