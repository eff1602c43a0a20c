"""The commands on CSV, TSV and Parquet."""

import csv
import gzip
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from fastsvm.io import read_data, read_model, to_onnx, to_sklearn
from fastsvm.model_selection import KFold

pytestmark = pytest.mark.filterwarnings("always::UserWarning")
STORED = Path(__file__).parent.parent / "stored"


def frame(count=150, seed=0, labels=("rosé", "NA", "007")):
    rng = np.random.default_rng(seed)
    kind = np.arange(count) % len(labels)
    size = (1000 + 150 * kind + rng.normal(0, 90, count)).round(1)
    region = np.where(rng.random(count) < 0.6, kind % 3, rng.integers(4, size=count))
    return pd.DataFrame(
        {
            "size": np.where(rng.random(count) < 0.15, np.nan, size),
            "region": np.array(["north, far", "Île", 'the "south"', None])[region],
            "ratio": (kind / 3 + rng.normal(0, 0.4, count)).round(4),
            "kind": np.array(labels)[kind],
        }
    )


def rows_of(name, **options):
    with open(name, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **options))


def figure(printed):
    return float(re.search(r"(?:Accuracy|error) = ([\d.e+-]+)", printed)[1])


def lower_median(values):
    return np.quantile(values, 0.5, method="lower")


def scikit_learns(machine):
    """The same recipe, from scikit-learn's own parts."""
    numbers = make_pipeline(SimpleImputer(strategy=lower_median), MinMaxScaler((-1, 1)))
    encoder = make_column_transformer(
        (numbers, ["size", "ratio"]),
        (MissingIndicator(), ["size"]),
        (OneHotEncoder(handle_unknown="ignore"), ["region"]),
    )
    return make_pipeline(encoder, machine)


@pytest.fixture
def table(fastsvm):
    frame().to_csv("table.csv", index=False)
    frame(60, 1).to_csv("new.csv", index=False)
    return Path("table.csv").read_text(encoding="utf-8")


def test_a_search_saves_one_model_that_predicts_what_scikit_learn_does(table, fastsvm):
    printed = fastsvm("search -e 1e-7 table.csv new.csv --target kind")
    assert sorted(os.listdir()) == ["new.csv", "table.csv", "table.csv.model"]
    C, gamma = map(float, re.findall(r"-[cg] (\S+)", printed))
    theirs, data, new = scikit_learns(svm.SVC(C=C, gamma=gamma, tol=1e-7)), frame(), frame(60, 1)
    folds = KFold(5, stratify=True)
    held_out = cross_val_predict(theirs, data, data.kind, cv=folds)
    assert figure(printed) == pytest.approx(100 * np.mean(held_out == data.kind), abs=1e-3)
    again = fastsvm(f"train -e 1e-7 -c {C} -g {gamma} -v 5 table.csv --target kind")
    assert figure(again) == figure(printed)
    expected = theirs.fit(data, data.kind).predict(new)
    verdict = fastsvm("predict new.csv table.csv.model labels.csv")
    assert rows_of("labels.csv") == [["kind"], *([label] for label in expected)]
    assert verdict in printed
    assert f"({np.sum(expected == new.kind)}/60)" in verdict


@pytest.mark.parametrize("command", ["search", "train -v 5 -c {} -g {} -p {}"])
def test_regression_learns_its_encoding_inside_the_folds(command, fastsvm):
    data = frame(60).assign(kind=lambda it: it.ratio + np.arange(60) % 3)
    data.loc[0, "ratio"] = 40  # which would squeeze the column in the fold that holds it out
    data.to_csv("table.csv", index=False)
    flags = " -s 3 -e 1e-7 table.csv --target kind"
    C, gamma, epsilon = map(float, re.findall(r" -[cgp] (\S+)", fastsvm("search" + flags)))
    theirs = scikit_learns(svm.SVR(C=C, gamma=gamma, epsilon=epsilon, tol=1e-7))
    errors = cross_val_predict(theirs, data, data.kind, cv=KFold(5)) - data.kind
    found = figure(fastsvm(command.format(C, gamma, epsilon) + flags))
    assert found == pytest.approx(np.mean(errors**2), rel=1e-3)
    fastsvm("predict table.csv table.csv.model out.csv")
    expected = theirs.fit(data, data.kind).predict(data)
    assert_allclose(pd.read_csv("out.csv").kind, expected, atol=1e-3)


def test_columns_are_matched_by_name(table, fastsvm):
    fastsvm("train table.csv --target kind")
    fastsvm("predict new.csv table.csv.model plain.csv")
    new = frame(60, 1).assign(note="=more")[["note", "ratio", "region", "size"]]
    new.to_csv("other.tsv", sep="\t", index=False)
    new.astype({"region": "category"}).to_parquet("other.parquet")
    pl.from_pandas(new).write_parquet("polars.parquet")
    for name in "other.tsv", "other.parquet", "polars.parquet":
        assert fastsvm(f"predict {name} table.csv.model out.csv") == ""
        assert rows_of("out.csv") == rows_of("plain.csv")
    new.drop(columns="ratio").to_csv("less.csv", index=False)
    assert "no column 'ratio'" in fastsvm("predict less.csv table.csv.model x.csv", fails=True)
    new.assign(region="east").to_csv("east.csv", index=False)
    assert "nothing: 'east'" in fastsvm("predict east.csv table.csv.model out.csv")


def saved(**options):
    return lambda name: frame().to_csv(name, **{"index": False} | options)


def edited(change, encoding="utf-8"):
    text = frame().to_csv(index=False, lineterminator="\n")
    return lambda name: Path(name).write_bytes(change(text).encode(encoding))


SAME = {
    "mark and CRLF": ("t.csv", edited(lambda text: text.replace("\n", "\r\n"), "utf-8-sig"), ""),
    "CR": ("t.csv", edited(lambda text: text.replace("\n", "\r")), ""),
    "CR CR LF": ("t.csv", edited(lambda text: text.replace("\n", "\r\r\n")), ""),
    "no last newline": ("t.csv", edited(str.rstrip), ""),
    "blank rows": ("t.csv", edited(lambda text: f"\n{text} \n,,,\n,,,\n"), ""),
    "empty columns": ("t.csv", edited(lambda text: text.replace("\n", ",,\n")), ""),
    "padding": ("t.csv", edited(lambda text: re.sub(r"(size|\.\d+),", "\\1\xa0 ,", text)), ""),
    "minus signs": ("t.csv", edited(lambda text: text.replace("-", "\N{MINUS SIGN}")), ""),
    "split accents": ("t.csv", edited(lambda text: text.replace("é", "e\u0301")), ""),
    "words for missing": ("t.csv", edited(lambda text: text.replace("\n,", "\n#N/A,")), ""),
    "upper case": ("t.csv", edited(lambda text: text.replace("kind", "KIND")), ""),
    "hard spaces": ("t.csv", edited(lambda text: text.replace(" ", "\xa0")), ""),
    "spaces before quotes": ("t.csv", edited(lambda text: text.replace(",007", ', "007"')), ""),
    "quoted": ("t.csv", saved(quoting=csv.QUOTE_ALL), ""),
    "an index": ("t.csv", saved(index=True), ""),
    "semicolons": ("t.csv", saved(sep=";"), ""),
    "decimal commas": ("t.csv", saved(sep=";", decimal=","), "--decimal ,"),
    "tabs": ("t.tsv", saved(sep="\t"), ""),
    "Unicode text": ("t.txt", saved(sep="\t", encoding="utf-16"), "--encoding utf-16"),
    "Windows": ("t.csv", saved(encoding="cp1252"), "--encoding cp1252"),
    "compressed": ("t.csv.gz", saved(), ""),
    "Parquet": ("t.parquet", lambda name: frame().to_parquet(name), ""),
    "its index": ("t.pq", lambda name: frame().set_axis(np.arange(150) ** 2).to_parquet(name), ""),
    "names": ("t.csv", lambda name: frame().assign(n=[*map(hex, range(150))]).to_csv(name), ""),
    "ignored": ("t.csv", lambda name: frame().assign(n=range(150)).to_csv(name), "--ignore n"),
    "no label": ("t.csv", edited(lambda text: text + "9e9,Île,3,\n"), ""),
}


@pytest.mark.parametrize(("name", "write", "flags"), SAME.values(), ids=SAME)
def test_a_table_as_it_is_saved_gives_the_clean_model(name, write, flags, table, fastsvm):
    write(name)
    fastsvm("train table.csv clean --target kind")
    fastsvm(f"train {name} model --target kind {flags}")
    assert Path("model").read_bytes() == Path("clean").read_bytes()


def cell(text, column="size"):
    def write(name):
        data = frame().astype({column: object})
        data.loc[6, column] = text
        data.to_csv(name, index=False)

    return write


def numbers(spell):
    return lambda name: frame().assign(n=[*map(spell, range(150))]).to_csv(name, index=False)


def dated(layout):
    days = pd.date_range("2024-01-01", periods=150).strftime(layout)
    return lambda name: frame().assign(day=days).to_csv(name, index=False)


REFUSED = [
    (saved(sep=";", decimal=","), "has a comma. If that marks decimals, use --decimal ','"),
    (saved(encoding="cp1252"), "is not UTF-8 text"),
    (saved(encoding="utf-16"), "--encoding utf-16"),
    (saved(header=False), "has no column 'kind'"),
    (cell("1,234.5"), "column 'size', row 7 below the header: '1,234.5' is not a plain number"),
    (cell("12%"), "row 7 below the header: '12%'"),
    (cell("#DIV/0!"), "'#DIV/0!' is not a plain number"),
    (cell("inf"), "row 7 below the header: its number is infinite"),
    (numbers(lambda n: "-" if n % 3 else n), "'-' is not a plain number"),
    (numbers("{} km/h".format), "'0 km/h' is not a plain number"),
    (numbers("USD {}".format), "'USD 0' is not a plain number"),
    (edited(lambda text: "n\tkind\n950\ta\n1.200\tb\n"), "'1.200' may be in thousands. "),
    (edited(lambda text: "n,kind\nrow,1,a\n"), "Does a column lack a name"),
    (lambda name: frame().assign(kind=[*map(hex, range(150))]).to_csv(name), "no two rows"),
    (dated("%d/%m/%Y"), "'01/01/2024' is not a date"),
    (dated("%d %b %Y"), "'01 Jan 2024' is not a date"),
    (edited(lambda text: "Sales,,,\n\n" + text), "names stand in line 3"),
    (edited(lambda text: "sep=,\n" + text), "names stand in line 2"),
    (edited(lambda text: text + "Source: us\n"), "row 151 below the header: it has 1 fields"),
    (edited(lambda text: text + text), "row 151 below the header: it repeats the header"),
    (edited(lambda text: text.replace("ratio", "size")), "two columns are named 'size'"),
    (edited(lambda text: text.replace("0,007\n", '0,"007\n').rpartition(",")[0] + ',"a'), "quote"),
    (edited(lambda text: text.partition("\n")[0]), "it has no rows"),
    (edited(lambda text: ""), "no header"),
    (edited(lambda text: "PK\x03\x04"), "is a workbook"),
    (edited(lambda text: "PAR1 PAR1"), "cannot be read as Parquet"),
    (edited(lambda text: "n;kind\n950;a\n1.200;b\n"), "'1.200' may be in thousands"),
    (edited(lambda text: "n,kind\n1,a\n1,b\n"), "no column to learn from"),
    (edited(lambda text: "n,kind\n1,\n2,\n"), "no row has a value for 'kind'"),
    (edited(lambda text: "n,kind\n1,0.5\n2,0.7\n3,0.9\n"), "For regression, use -s 3"),
    (lambda name: frame().assign(a=[[1]] * 150).to_parquet(name), "the column 'a' holds list"),
]


@pytest.mark.parametrize(("write", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_an_unclear_table_is_refused_with_its_cause(write, cause, fastsvm):
    write("t.csv")
    assert cause in fastsvm("train t.csv --target kind", fails=True)
    assert os.listdir() == ["t.csv"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train table.csv", "with --target. Its columns are 'size', 'region', 'ratio', 'kind'"),
        ("search table.csv --target sort", "has no column 'sort'"),
        ("train -s 3 table.csv --target kind", "'rosé' is not a plain number"),
        ("train -t 4 table.csv --target kind", "LIBSVM's format"),
        ("train table.csv --target kind --encoding hex", "such as cp1252"),
        ("train rows --ignore a", "--ignore is for tables"),
        ("search table.csv --target kind --ranges r", "holds its own ranges"),
        ("predict table.csv rows.model out", "knows no names"),
        ("predict rows table.csv.model out", "has no column 'size'"),
        ("predict new.csv table.csv.model out --target sort", "no values for 'sort'"),
        ("predict new.csv table.csv.model out --ranges rows", "takes no --ranges"),
        ("predict new.csv table.csv.model out.xlsx", "no workbook"),
        ("predict new.csv table.csv.model new.csv", "overwritten"),
        ("scale -y 0 1 table.csv --target kind", "-y is for LIBSVM files"),
    ],
)
def test_flags_that_do_not_suit_the_files(line, cause, table, fastsvm):
    Path("rows").write_text("1 1:1\n2 1:2\n")
    fastsvm("train rows")
    fastsvm("train table.csv --target kind")
    assert cause in fastsvm(line, fails=True)


def test_a_libsvm_file_may_be_named_like_a_table(fastsvm):
    Path("rows.csv").write_text("1 1:1\n2 1:2\n")
    assert "Total nSV = 2" in fastsvm("train rows.csv")
    Path("rows.csv").write_text("1 1:1\n2 1:x\n")
    assert "rows.csv, line 2" in fastsvm("train rows.csv", fails=True)


@pytest.mark.parametrize(
    "labels",
    [
        ("007", "7", "1e3"),
        ("1.10", "1.1"),
        ("+", "-"),
        ("-1", "+1"),
        ("a,b", 'c"', "d\ne"),
        ("猫", "None"),
    ],
)
def test_labels_come_back_as_they_were_written(labels, fastsvm):
    data = pd.DataFrame(
        {"x": np.arange(30) % len(labels), "the kind": labels * (30 // len(labels))}
    )
    data.rename(columns={"the kind": "é"}).to_csv("t.csv", index=False)
    fastsvm("train -c 100 t.csv model --target é")
    for name, delimiter in ("out.csv", ","), ("out.tsv", "\t"):
        assert "100%" in fastsvm(f"predict t.csv model {name}")
        assert rows_of(name, delimiter=delimiter) == [["é"], *([it] for it in data["the kind"])]


def test_no_label_becomes_a_spreadsheets_formula(fastsvm):
    labels = ["=1+1", "@home", "-ve", "plain"]
    pd.DataFrame({"x": [0, 1, 2, 3] * 5, "=y": labels * 5}).to_csv("t.csv", index=False)
    fastsvm("train -c 100 t.csv model --target==y")
    assert "--verbatim" in fastsvm("predict t.csv model out.csv")
    assert rows_of("out.csv")[:5] == [["'=y"], ["'=1+1"], ["'@home"], ["'-ve"], ["plain"]]
    fastsvm("predict --verbatim t.csv model out.csv")
    fastsvm("predict t.csv model out.parquet")
    assert [*pd.read_csv("out.csv")["=y"]] == [*pd.read_parquet("out.parquet")["=y"]] == labels * 5


def test_programs_spellings_of_one_value_are_one(fastsvm):
    Path("t.csv").write_text("code,on,y\n" + "1,True,1\n2,False,0\n,False,NA\n" * 4)
    assert "missing in 4 of 12 rows" in fastsvm("train t.csv model --target y --categories code")
    Path("new.csv").write_text("code,on,y\n1.0,TRUE,1.0\n2.0,FALSE,0.0\n")
    pd.read_csv("new.csv").to_parquet("new.parquet")
    for name in "new.csv", "new.parquet":
        assert fastsvm(f"predict {name} model out") == "Accuracy = 100% (2/2) (classification)\n"


def test_a_few_values_that_are_not_all_numbers_are_categories(fastsvm):
    Path("t.csv").write_text("doors,y\n" + "2,a\n4,b\n5more,a\n" * 4)
    assert "'5more' is not a plain number" in fastsvm("train -c 9 t.csv model --target y")
    assert "100%" in fastsvm("predict t.csv model out")


def test_times_are_numbers_in_any_file(fastsvm):
    data = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40, freq="29h")})
    data = data.assign(y=np.arange(40) // 20)
    data.to_csv("t.csv", index=False)
    data.to_parquet("t.parquet")
    zoned = data.assign(day=data.day.dt.tz_localize("UTC").dt.tz_convert("+05:30"))
    zoned.to_csv("zoned.csv", index=False)
    for name in "t.csv", "t.parquet", "zoned.csv":
        fastsvm(f"train -t 0 -c 1000 {name} --target y")
        assert Path(f"{name}.model").read_text() == Path("t.csv.model").read_text()
    assert "100%" in fastsvm("predict t.parquet t.csv.model out")


def test_the_output_lines_up_with_a_table_that_has_empty_rows(table, fastsvm):
    fastsvm("train table.csv model --target kind")
    Path("t.csv").write_text("size,region,ratio\n1000,Île,0\n,,\n\n1300,Île,1\n,,\n", "utf-8")
    assert "1 of its rows are empty, from row 2" in fastsvm("predict t.csv model out")
    assert len(rows_of("out")) == 4


@pytest.mark.parametrize("read", [pd.read_parquet, pl.read_parquet])
def test_python_reads_the_model_and_gives_the_commands_probabilities(read, table, fastsvm):
    fastsvm("train -b 1 -w NA 2 table.csv model.gz --target kind")
    fastsvm("predict -b 1 new.csv model.gz out.csv")
    header, *rows = rows_of("out.csv")
    frame(60, 1).to_parquet("new.parquet")
    model = pickle.loads(pickle.dumps(read_model("model.gz")))
    found = model.predict_proba(read("new.parquet"))
    assert header == ["kind", *(f"P({label})" for label in model.classes_)]
    assert_allclose(np.array(rows)[:, 1:].astype(float), found, atol=1e-12)
    assert_array_equal(np.array(rows)[:, 0], model.classes_[found.argmax(axis=1)])
    assert model.score(read("new.parquet"), frame(60, 1).kind) > 0.6
    with pytest.raises(ValueError, match="takes a data frame"):
        model.predict(np.ones((2, 3)))
    for export in to_sklearn, lambda it: to_onnx(it, frame()):
        with pytest.raises(ValueError, match="only fastsvm reads a table's cells"):
            export(model)
    assert gzip.decompress(Path("model.gz").read_bytes()).isascii()


def test_one_class_needs_no_target(fastsvm):
    frame().drop(columns="kind").to_csv("t.csv", index=False)
    fastsvm("train -s 2 -n 0.1 t.csv")
    Path("new.csv").write_text("size,region,ratio\n1150,Île,0.3\n9000,Île,0.3\n", "utf-8")
    fastsvm("predict new.csv t.csv.model out.csv")
    assert rows_of("out.csv") == [["inlier"], ["1"], ["-1"]]


def test_scale_turns_a_table_into_libsvms_rows(table, fastsvm, libsvm):
    Path("train").write_text(
        fastsvm("scale -s ranges table.csv --target kind").partition("fastsvm")[0]
    )
    Path("test").write_text(fastsvm("scale -r ranges new.csv"))
    X, y = read_data("train")
    expected = scikit_learns("passthrough").fit_transform(frame())
    assert_allclose(np.sort(X.toarray()), np.sort(expected), atol=1e-5)
    assert_array_equal(np.array(["007", "NA", "rosé"])[y.astype(int)], frame().kind)
    libsvm("svm-train train theirs")
    fastsvm("train table.csv --target kind")
    assert libsvm("svm-predict test theirs out") == fastsvm("predict new.csv table.csv.model out")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda it: it.update(format=2), "has format 2, and this fastsvm reads format 1"),
        (lambda it: it.pop("columns"), "damaged"),
        (lambda it: it["labels"].pop(), "does not match the model"),
        (lambda it: it["columns"].pop(), "is past"),
        (lambda it: it["columns"][0].update(least=float("nan")), "damaged"),
        (lambda it: it["columns"][0].update(kind="os.system"), "damaged"),
        (lambda it: it["columns"][1].update(values=[1]), "damaged"),
        (lambda it: it["columns"][1].update(flagged=True), "damaged"),
    ],
)
def test_a_damaged_model_is_refused(change, cause, table, fastsvm):
    fastsvm("train table.csv model --target kind")
    first, rest = Path("model").read_text().split("\n", 1)
    change(fields := json.loads(first.partition(" ")[2]))
    Path("model").write_text(f"fastsvm_table {json.dumps(fields)}\n{rest}")
    assert cause in fastsvm("predict new.csv model out", fails=True)


def test_a_stored_model_of_a_table_still_predicts_the_same(fastsvm):
    Path("new.csv").write_text("size,region,ratio\n1000,,0\n,Île,0.3\n1300,,0.7\n", "utf-8")
    Path("model").write_bytes((STORED / "table-1.model").read_bytes())
    fastsvm("predict new.csv model out")
    assert rows_of("out") == [["kind"], ["rosé"], ["NA"], ["007"]]


def test_a_missing_extra_is_named(table):
    code = "import sys; sys.modules['pyarrow'] = None; import fastsvm.__main__"
    command = [sys.executable, "-c", code, "train", "table.csv", "--target", "kind"]
    assert "fastsvm[tables]" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.fixture
def halves(fastsvm):
    """A model of one column, which gives +1 above 5 and -1 below."""
    Path("t.csv").write_text("x,y\n" + "1,-1\n9,+1\n" * 3)
    fastsvm("train t.csv model --target y")


def test_no_row_is_lost_to_stray_quotes_or_blank_lines(halves, fastsvm):
    for name, text in {
        "closed.tsv": 'x\tnote\n9\t"big\n1\tok\n1\t5"\n9\tok\n',
        "open.tsv": 'x\tnote\n9\t"big\n1\tok\n1\t5\n9\tok\n',
        "quoted.tsv": 'x\tnote\n9\t"two\nlines"\n1\tok\n1\t5\n9\tok\n',
        "single.csv": "x\n9\n\n1\n9\n\n",
    }.items():
        Path(name).write_text(text)
        fastsvm(f"predict {name} model out")
        assert rows_of("out") == [["y"], ["+1"], ["-1"], ["-1"], ["+1"]], name
    Path("closed.csv").write_text(Path("closed.tsv").read_text().replace("\t", ","))
    assert "quotes join its 5 lines into 3" in fastsvm("predict closed.csv model out")


def test_a_test_tables_labels_are_matched_as_numbers_or_else_named(halves, fastsvm):
    Path("new.csv").write_text("x,y\n9,1\n1,-1.0\n9,yes\n9,\n")
    printed = fastsvm("predict new.csv model out.parquet")
    assert "(2/3)" in printed
    assert "in 1 of 4 rows, 'y' is none of the model's labels ('-1', '+1'), but 'yes'" in printed
    assert pd.read_parquet("out.parquet").y.tolist() == [1, -1, 1, 1]
    assert read_model("model").score(pd.DataFrame({"x": [9, 1], "odd": [1, "a"]}), [1, -1]) == 1


def test_an_empty_cell_is_not_namibia(fastsvm):
    Path("t.csv").write_text("land,n,y\n" + "NA,1,NA\nDE,2,EU\n" * 3)
    assert "'NA' is taken for a class" in fastsvm("train t.csv model --target y")
    Path("new.csv").write_text("land,n\n,1\nNA,1\n")
    assert "in 1 of 2 rows, 'land' is none" in fastsvm("predict new.csv model out")


def test_text_that_seldom_repeats_gets_a_warning(fastsvm):
    frame().assign(note=[f"note {n % 140}x" for n in range(150)]).to_csv("t.csv", index=False)
    assert "130 of its values stand only once" in fastsvm("train t.csv --target kind")
