import bz2
import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from fastsvm.io import _lines, read_data, write_data
from tests.processes import needs_posix
from tests.samples import blobs, documents

CLEAN = "1 1:0.5 3:-2\n-1\n1 2:1e-3 4:7\n"
ROWS, LABELS = [[0.5, 0, -2, 0], [0, 0, 0, 0], [0, 0.001, 0, 7]], [1, -1, 1]
FINITE = st.floats(allow_nan=False, allow_infinity=False)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("data") / "rows"


def read(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_data(path, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace("\n", "\t\t \n").replace(" ", "  "),
        CLEAN.rstrip(),
        CLEAN.replace(":", ": "),
        CLEAN.replace(":", " :\t"),
        CLEAN.replace(" ", "\v \f"),
        "0x1 1:0x.8 3:-0X1P+1\n-0x10p-4\n1 2:0x1.0624dd2F1a9fcp-10 4:0x0.ep3\n",
        CLEAN.encode("utf-8-sig"),
        "# caf\xe9: 1,2\n".encode("cp1252") + CLEAN.encode(),
        "\n\n+1 1:.5 3:-2. # 4:5\n \n  -1.0#\n1e0 qid:7 +2:+1E-03 004:7\n\n",
        "1 1:0.5 2:0 3:-2\n-1 4:-0.0\n1 2:1e-3 4:7\n",
    ],
)
def test_every_ordinary_form_is_the_clean_file(content, scratch):
    X, y = read(scratch, content)
    assert_array_equal(X.toarray(), ROWS)
    assert_array_equal(y, LABELS)
    assert (type(X), X.dtype, X.nnz) == (sparse.csr_array, np.float64, 4)


@given(FINITE)
def test_hexadecimal_numbers_are_exact(scratch, number):
    assert read(scratch, number.hex())[1].tolist() == [number]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files(suffix, module, tmp_path):
    path = tmp_path / f"rows.{suffix}"
    write_data(path, ROWS, LABELS)
    whole = path.read_bytes()
    assert b".part" not in whole
    assert module.decompress(whole).startswith(b"1 1:0.5 3:-2")
    assert_array_equal(read_data(path)[0].toarray(), ROWS)
    for broken in whole[:-9], CLEAN.encode():
        with pytest.raises(ValueError, match=f"rows.{suffix}: cannot be read to its end"):
            read(path, broken)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 1:0,5", "decimal comma"),
        ("1,2 1:5", "several labels"),
        ("1 2:1 2:1", "'2:1' repeats an index"),
        ("1 3:1 2:1", "indices must increase"),
        ("1 0:1", "index 0.*zero_based=True"),
        ("1 -1:1", "not index:value"),
        ("1 1.5:1", "not index:value"),
        ("1 1:nan", "'nan' is not a finite number"),
        ("1 1:1e999", "not a finite number"),
        ("inf 1:1", "'inf' is not a finite number"),
        ("1 1: 2:3", "'1:' has no value after"),
        ("1 1: ", "'1:' has no value after"),
        ("1 1: 0,5", "decimal comma"),
        ("1 1: nan", "'nan' is not a finite number"),
        ("1 1:1 2", "'2' is not index:value"),
        ("1\xa01:2", "a kind of space"),
        ("1 1:0x1p9999", "not a finite number"),
        ("1 1:0x", "not a finite number"),
        ("1 1:2:3", "not a finite number|not index:value"),
        ("1 2147483648:1", "past the limit of 2,147,483,647"),
        (f"1 {10**40}:1", "past the limit"),
        ("1:5 2:3", "label .* is missing"),
        ("spam 1:1", "'spam' is not a finite number"),
        ("1,0.5,2", "CSV"),
        ("1;0,5;2", "CSV"),
        ("1\t0.5\t2", "CSV"),
        ('"1 1:2"', "CSV"),
    ],
)
def test_a_malformed_line_is_named_with_its_cause(line, cause, scratch):
    with pytest.raises(ValueError, match=f"rows, line 5: .*({cause})"):
        read(scratch, f"# title\n{CLEAN}{line}\n{CLEAN}")


@pytest.mark.parametrize(
    "content", [CLEAN.encode("utf-16"), gzip.compress(CLEAN.encode(), mtime=0)]
)
def test_what_is_not_utf8_is_said_to_be_so(content, scratch):
    with pytest.raises(ValueError, match="line 1: this is not UTF-8 text"):
        read(scratch, content)


@pytest.mark.parametrize("content", ["", "\n# nothing\n"])
def test_a_file_needs_a_row(content, scratch):
    with pytest.raises(ValueError, match="no rows"):
        read(scratch, content)


def test_the_width_and_the_base_are_never_guessed(scratch):
    assert read(scratch, "1 2:1")[0].toarray().tolist() == [[0, 1]]
    assert read(scratch, "1 2:1", zero_based=True)[0].toarray().tolist() == [[0, 0, 1]]
    assert read(scratch, "1 2:1", n_features=3)[0].toarray().tolist() == [[0, 1, 0]]
    assert read(scratch, "1 2147483647:1")[0].shape == (1, 2**31 - 1)
    with pytest.raises(ValueError, match="past n_features=1"):
        read(scratch, "1 2:1", n_features=1)
    for wrong in {"n_features": 0}, {"n_features": 2.5}, {"zero_based": "auto"}:
        with pytest.raises(ValueError, match=f"{next(iter(wrong))} must be"):
            read(scratch, CLEAN, **wrong)


def test_lines_are_counted_across_chunks_and_have_a_limit(scratch, monkeypatch):
    monkeypatch.setattr(_lines, "_CHUNK", 7)
    monkeypatch.setattr(_lines, "_LONGEST_LINE", 30)
    assert_array_equal(read(scratch, CLEAN * 9)[0].toarray(), ROWS * 9)
    with pytest.raises(ValueError, match="line 28: 'x'"):
        read(scratch, CLEAN * 9 + "x")
    with pytest.raises(ValueError, match="line 4: it is longer than the limit"):
        read(scratch, CLEAN + "1 " + " ".join(f"{k}:1.5" for k in range(1, 20)))


@given(arrays(np.float64, array_shapes(min_dims=2, max_dims=2), elements=FINITE), st.booleans())
def test_a_round_trip_is_exact(scratch, X, as_sparse):
    write_data(scratch, sparse.coo_array(X) if as_sparse else X, X[:, 0])
    rows, y = read_data(scratch)
    assert_array_equal(rows.toarray(), X, strict=True)
    assert_array_equal(y, X[:, 0])


@given(
    st.lists(
        st.from_regex(
            r"[-+]?[0-9]{1,25}(\.[0-9]{0,25})?([eE][-+]?[12]?[0-9]{1,2})?", fullmatch=True
        ),
        min_size=1,
    )
)
def test_numbers_are_rounded_as_python_rounds_them(scratch, texts):
    texts = ["1", *(text for text in texts if np.isfinite(float(text)))]
    assert read(scratch, "\n".join(texts))[1].tolist() == list(map(float, texts))


@given(st.lists(st.sampled_from([*"0012:: .-+e#\n\r\t,\0\xe9", "qid:", "1 ", " 3:"])).map("".join))
def test_any_text_is_read_as_scikit_learn_reads_it_or_refused(scratch, text):
    try:
        X, y = read(scratch, "1 1:1\n1 " + text)
    except ValueError as error:
        message = str(error)
    else:
        scratch.write_text(scratch.read_text())  # with plain newlines
        theirs, labels = load_svmlight_file(scratch, zero_based=False)
        assert (theirs != X).nnz == 0
        assert_array_equal(y, labels)
        return
    assert ", line " in message


def test_scikit_learn_reads_our_files_and_we_read_its(tmp_path):
    X, y = documents(3000, 5000, 40), blobs(3000)[0][:, 0]
    write_data(path := tmp_path / "rows", X, y)
    theirs, labels = load_svmlight_file(path, zero_based=False)
    assert (theirs != X).nnz == 0
    assert_array_equal(labels, y)
    dump_svmlight_file(theirs, y, str(path))
    assert (
        read_data(path, n_features=5000, zero_based=True)[0]
        != load_svmlight_file(path, n_features=5000, zero_based=True)[0]
    ).nnz == 0


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[np.nan]], [1], "NaN"),
        ([[1]], ["spam"], "labels are finite numbers"),
        ([[1]], [np.inf], "labels are finite numbers"),
        ([[1]], [2**53 + 1], "would round"),
        ([[1]], [1, 2], "one label for each"),
    ],
)
def test_a_refusal_leaves_the_old_file(X, y, cause, tmp_path):
    (path := tmp_path / "rows").write_text("old")
    with pytest.raises(ValueError, match=cause):
        write_data(path, X, y)
    assert path.read_text() == "old"


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def some_lines(*_):
        yield "1 1:1\n"
        raise KeyboardInterrupt

    (path := tmp_path / "rows").write_text("old")
    monkeypatch.setattr("fastsvm.io._data.format_rows", some_lines)
    with pytest.raises(KeyboardInterrupt):
        write_data(path, ROWS, LABELS)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["rows"])


@needs_posix("these permissions")
def test_writing_keeps_a_link_and_the_permissions(tmp_path):
    (target := tmp_path / "rows").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    write_data(link, ROWS, LABELS)
    assert link.is_symlink()
    assert (target.stat().st_mode & 0o777, read_data(target)[1].tolist()) == (0o600, LABELS)
    with pytest.raises(FileNotFoundError, match="absent/rows"):
        write_data(Path(tmp_path, "absent", "rows"), ROWS, LABELS)
