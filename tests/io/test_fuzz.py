"""Damaged files give an error that names the cause, or something usable.

FASTSVM_FUZZ sets how many each reader gets. The one that fails stays in the test's folder.
"""

import bz2
import gzip
import lzma
import math
import os
import random
import re
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, _cli, io
from tests.oracles import kernel_matrix, outputs
from tests.samples import blobs, machine

COUNT = int(os.environ.get("FASTSVM_FUZZ", "1500"))
MOST_BYTES = 200 << 20  # xz's dictionary may take 64 MB
ROWS, COLUMNS = 9, 3
CODECS = {"": None, ".gz": gzip, ".bz2": bz2, ".xz": lzma}
NUMBERS = (
    "0 -0 1 -1 2 3 +1 0.5 .5 5. 1e3 1E-3 1e 007 2000 2001 65536 2147483647 2147483648 "
    "-2147483649 4294967297 9223372036854775808 1e18 1e308 -1.7e308 1e309 4e-324 1e-400 "
    "1e99999999999 0e99999999999 nan inf -inf 0x10 1_0 1,5 9007199254740993 1e23 "
    f"{'9' * 30} 0.{'3' * 300} \N{ARABIC-INDIC DIGIT THREE} "
)
PIECES = [
    *" \t\n\r\0\v\f:#-+.e,\x1c\x85\xa0\u2028\ufeff",
    *["\r\n", " qid:3 ", " 0:1", " 2147483647:1", "SV\n", "x\n", "y\n", "probA 1\n", "degree 0\n"],
]
WORDS = "c_svc nu_svc one_class nu_svr linear polynomial rbf sigmoid precomputed rho label"
DATA = [
    b"1 1:0.5 3:-2\n-1 2:1e-3\n2.5 1:4 2:0 3:7.25\n",
    b"\xef\xbb\xbf+1\tqid:7 1:.5  2:5. # caf\xe9\r\n\r\n# note\r\n-1\r\n1.0 3:1E+2 ",
    b"0 0:1 1:0.1 2:0.30000000000000004\r1 0:2 1:1.7976931348623157e308 2:5e-324\r",
]
RANGES = [
    b"x\n-1 1\n1 0 4\n2 0 0.001\n3 -2 7.25\n",
    b"y\n0 1\n-1 2.5\nx\n0 1\n1 0.5 4\n3 -2 -2\n70 0 1\n",
    b"\xef\xbb\xbfx\r\n\r\n-1\t1\r\n2 -1e-3 1e3",
]


def mutate(text, rng):
    """One change: to a number, a word, a line or some bytes."""
    kind, place = rng.randrange(10), rng.randint(0, len(text))
    if kind < 5:
        pattern, choices = (rb"[-+]?[\d.]+", NUMBERS) if kind else (rb"[a-z_]{3,}", WORDS)
        start, end = rng.choice([m.span() for m in re.finditer(pattern, text)] or [(0, 0)])
        return text[:start] + rng.choice(choices.split(" ")).encode() + text[end:]
    if kind == 5 and (lines := text.splitlines(keepends=True)):
        line = lines.pop(rng.randrange(len(lines)))
        for _ in range(rng.randrange(3)):
            lines.insert(rng.randint(0, len(lines)), line)
        return b"".join(lines)
    if kind == 6:
        return text[:place] + text[place + rng.choice([1, 1, 5, len(text)]) :]
    piece = rng.randbytes(1) if kind == 7 else rng.choice(PIECES).encode()
    return text[:place] + piece + text[place + rng.randrange(2) :]


def damaged(originals):
    """Files, each with its text, or with None if the damage is to its compressed bytes."""
    for index in range(COUNT):
        rng = random.Random(index)
        text = rng.choice(originals)
        for _ in range(rng.choice([1, 1, 1, 2, 2, 5])):
            text = mutate(text, rng)
        suffix = rng.choices(list(CODECS), [30, 1, 1, 1])[0]
        stored = CODECS[suffix].compress(text) if suffix else text
        if suffix and rng.random() < 0.5:
            stored, text = mutate(stored, rng), None
        (path := Path("damaged" + suffix)).write_bytes(stored)
        yield rng, path, text


@contextmanager
def modest_memory(path):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    except BaseException as error:
        error.add_note(f"{path.resolve()} holds {path.read_bytes()!r}")
        raise
    finally:
        tracemalloc.stop()


def read(reader, path, **options):
    try:
        return reader(path, **options)
    except ValueError as error:
        message = str(error)
    assert re.fullmatch(rf"{path}(, line [1-9]\d*)?: .{{10,300}}\.", message)
    return None


def value_of(word):
    return float.fromhex(word) if "x" in word.lower() else float(word)


def parse(text, n_features=None, zero_based=False):
    """Each row's label and its entries that are not 0, or None if the text is not a data file."""
    number, first, rows = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", int(not zero_based), []
    number = rf"(?:{number}|[-+]?0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[-+]?\d+)?)"
    grammar = re.compile(rf"(?ai:({number}))(?: +qid:[0-9]+)?(?ai:((?: +\+?\d+ *: *{number})*))")
    for line in re.split(r"\r\n|\r|\n", text.decode("utf-8-sig", "replace")):
        if not (line := re.sub("[\t\v\f]", " ", line.partition("#")[0]).strip(" ")):
            continue
        if not (match := grammar.fullmatch(line)):
            return None
        fields = re.findall(r"(\d+) *: *(\S+)", match[2])
        label, pairs = value_of(match[1]), [(int(j) - first, value_of(word)) for j, word in fields]
        columns = [-1, *(j for j, _ in pairs), n_features or 2**31 - 1]
        if any(left >= right for left, right in pairwise(columns)):
            return None
        if not all(map(math.isfinite, [label, *dict(pairs).values()])):
            return None
        rows.append((label, [pair for pair in pairs if pair[1]]))
    return rows or None


def as_rows(X, y):
    X.check_format()
    pairs = list(zip(X.indices.tolist(), X.data.tolist(), strict=True))
    return [(label, pairs[slice(*ends)]) for label, ends in zip(y, pairwise(X.indptr), strict=True)]


@pytest.fixture
def command(capfd, monkeypatch):
    """Gives a command's output and its error, of which one is None."""
    monkeypatch.setattr(_cli, "parse", cache(_cli.parse))  # or it takes most of the time

    def run(line):
        status = _cli.main(tuple(line.split()))
        out, said = capfd.readouterr()
        kinds = "".join(re.findall(r"(?m)^fastsvm \w+: (warning|error): .+\n", said))
        assert kinds == "warning" * (said.count("\n") - status) + "error" * status
        assert not re.search("memory|allocate", said)
        return (None, said.splitlines()[-1]) if status else (out, None)

    return run


@pytest.fixture
def accepted(tmp_path, monkeypatch):
    """Counts of the files that were read and refused, which must both be common."""
    monkeypatch.chdir(tmp_path)
    yield (counts := Counter())
    assert counts.total() < COUNT or min(counts[True], counts[False]) > COUNT / 20


def test_a_data_file_is_read_as_its_grammar_says_or_refused(accepted):
    for rng, path, text in damaged(DATA):
        options = {"n_features": rng.choice([None, None, 3, 70]), "zero_based": rng.random() < 0.5}
        with modest_memory(path):
            found = read(io.read_data, path, **options)
            if found and text is None:
                text = CODECS[path.suffix].decompress(path.read_bytes())
            if text is not None:
                assert (found and as_rows(*found)) == parse(text, **options)
        accepted[found is not None] += 1


def model_files():
    X, y = blobs(ROWS, COLUMNS, classes=3)
    X, names = X.round(2), ["linear", "poly", "rbf", "sigmoid", "precomputed"]
    kinds = [(SVC, y), (SVC, y // 2), (NuSVC, 5 - y), (SVR, y), (NuSVR, y), (OneClassSVM, y)]
    for (make, labels), kernel in product(kinds, names):
        rows = kernel_matrix("rbf", X, X) if kernel == "precomputed" else X
        model = machine(make, kernel=kernel, gamma=0.1, probability=make is SVC, tol=0.1)
        io.write_model("model", model.fit(rows, labels))
        marks = b"prob_density_marks -5 -4 -3 -2 -1 1 2 3 4 5\n"
        extra = {SVR: b"probA 0.5\n", OneClassSVM: marks}.get(make, b"")
        yield Path("model").read_bytes().replace(b"\nSV\n", b"\n" + extra + b"SV\n")


def check_predictions(model, X):
    try:
        values, labels = outputs(model, X), model.predict(X)
    except ValueError as error:
        lacks_row = model.kernel == "precomputed" and model.support_.max(initial=0) >= ROWS
        if lacks_row or re.search("overflow|too large", str(error)):
            return  # a sound file may hold huge numbers, or name a row that X lacks
        raise
    assert np.isfinite(values).all()
    assert len(values) == len(labels) == X.shape[0]
    assert np.isin(labels, getattr(model, "classes_", labels)).all()


@pytest.mark.filterwarnings("always::UserWarning")
def test_a_model_file_predicts_or_is_refused(accepted, command):
    Path("rows").write_bytes(DATA[0])
    Path("values").write_text("1 0:1 " + " ".join(f"{j + 1}:0.5" for j in range(ROWS)))
    for rng, path, text in damaged(list(model_files())):
        width = ROWS if b"precomputed" in (text or b"") else COLUMNS
        options = {"n_features": rng.choice([None, None, width]), "zero_based": rng.random() < 0.2}
        with modest_memory(path):
            if model := read(io.read_model, path, **options):
                precomputed = model.kernel == "precomputed"
                X, _ = blobs(5, options["n_features"] or (ROWS if precomputed else COLUMNS))
                check_predictions(model, X if precomputed else rng.choice([X, sparse.csr_array(X)]))
                rows = "values" if precomputed else "rows"
                if command(f"predict -b {rng.randrange(2)} {rows} {path} out")[1] is None:
                    assert not re.search("nan|inf", Path("out").read_text())
        accepted[model is not None] += 1


@pytest.mark.filterwarnings("always::UserWarning")
def test_a_file_of_ranges_scales_or_is_refused(accepted, command):
    Path("rows").write_bytes(DATA[0])
    for rng, path, _ in damaged(RANGES):
        zero_based = rng.random() < 0.2
        with modest_memory(path):
            out, error = command(f"scale -r {path} rows" + " --zero-based" * zero_based)
            if error:
                assert re.search(rf"error: {path}(, line \d+)?: |A scaled value overflows", error)
            else:
                assert len(parse(out.encode(), zero_based=zero_based)) == len(parse(DATA[0]))
        accepted[error is None] += 1


@pytest.mark.filterwarnings("always::UserWarning")
@pytest.mark.slow
def test_a_table_trains_and_predicts_or_is_refused(accepted, command):
    clean = (
        b'n,day,word,y\n1.5,2024-01-02,"a,b",u\n,2024-03-04,c,v\n-3e2,,c,u\n7,2025-01-01,"a,b",v\n'
    )
    Path("clean").write_bytes(clean)
    command("train clean model --target y")
    tables = [clean, clean.replace(b",", b"\t"), clean.replace(b"\n", b"\r\n")]
    for _, path, _ in damaged(tables):
        if command(f"train -q {path} other --target y")[1] is None:
            command(f"predict {path} other out")
        accepted[command(f"predict {path} model out")[1] is None] += 1
