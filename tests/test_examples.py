"""The examples that take a file."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name, file):
        monkeypatch.setattr(sys, "argv", [name, str(file)])
        return runpy.run_path(str(EXAMPLES / name))

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file", "least"),
    [("spam.py", "sms_spam.tsv", 0.985), ("splice.py", "splice.tsv", 0.95)],
)
def test_the_last_kernel_classifies_raw_text_well(run, data_folder, capsys, name, file, least):
    run(name, data_folder / file)
    assert float(re.findall(r"accuracy (\S+)", capsys.readouterr().out)[-1]) > least


def test_a_file_from_a_windows_editor_reads_like_a_clean_one(run, tmp_path):
    (path := tmp_path / "text.tsv").write_bytes(
        ("\ufeff" + 5 * 'a\t"é\u2028x \r\n\t\r\nb\ty\t\r\n').encode()
    )
    read = run("labelled_text.py", path)["read_argument"]
    assert read("") == (5 * ['"é\u2028x', "y"], 5 * ["a", "b"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\tx\nb,y", "line 2: expected an unquoted label"),
        (b"a\tx\ty", "one tab"),
        (
            b"label\ttext\n" + 5 * b"a\tx\nb\ty\n",
            "line 1: fewer than 5 lines have the label 'label'",
        ),
        ("a\tx".encode("utf-16"), "as UTF-8"),
        (b"", "two labels"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(run, tmp_path, capsys, content, cause):
    (path := tmp_path / "text.tsv").write_bytes(content)
    with pytest.raises(SystemExit):
        run("spam.py", path)
    assert cause in capsys.readouterr().err
