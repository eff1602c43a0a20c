"""The harness's own logic. No time is asserted."""

import json

import joblib
import numpy as np
import pytest
from sklearn import svm

from bench import (
    anytime,
    cases,
    chart,
    extremes,
    files,
    inside,
    machines,
    matrices,
    measure,
    memory,
    options,
    pruning,
    replay,
    searches,
    sweep,
    sweep_cells,
    threads,
)
from bench.__main__ import main
from bench.linear import __main__ as linear
from bench.linear import cases as linear_cases
from bench.linear import fits as linear_fits
from bench.sweep_audit import kkt_gap
from fastsvm import SVC
from fastsvm._native import STAGES
from fastsvm.kernels import RBF
from tests.oracles import pair_models
from tests.samples import blobs

pytestmark = pytest.mark.slow


def result(seconds, predictions, certified=None):
    return {
        "fit_seconds": seconds,
        "predict_seconds": 1,
        "certified": certified,
        "predictions": np.array(predictions),
    }


def test_a_fast_wrong_peer_does_not_count():
    results = {
        "fastsvm": result(1, [0, 1], True),
        "fastsvm-1": result(2, [0, 1], True),
        "scikit-learn": result(10, [0, 1]),
        "intelex-64": result(4, [0, 1]),
        "intelex-32": result(2, [1, 1]),
    }
    verdict = measure.judge(cases.CASES["magic"], results)
    assert (verdict["fit_peer"], verdict["fit_ratio"]) == ("intelex-64", 4)
    assert results["intelex-32"]["agreement"] == 0.5


@pytest.mark.parametrize(("predictions", "certified"), [([1, 1], True), ([0, 1], False)])
def test_fastsvm_gets_no_ratio_if_it_is_wrong_or_uncertified(predictions, certified):
    results = {"fastsvm": result(1, predictions, certified), "scikit-learn": result(9, [0, 1])}
    assert "fit_ratio" not in measure.judge(cases.CASES["magic"], results)


def test_a_fit_past_the_time_limit_is_stopped_and_reported():
    name = "generated-narrow"
    outcome = measure.run("scikit-learn", cases.CASES[name], cases.load(name, None), 1, 0.001)
    assert outcome == {"error": "over 0.001 s"}


def test_a_whole_run_writes_json_that_can_be_charted(tmp_path):
    path = tmp_path / "results.json"
    flags = "--rows 300 --repeats 1 --libraries fastsvm fastsvm-1 scikit-learn"
    assert main(["generated-documents", "magic", *flags.split(), "--json", str(path)]) == 0
    document = json.loads(path.read_text())
    verdict = document["cases"]["generated-documents"]
    ours, alone, theirs = verdict["results"].values()
    assert ours["certified"]
    assert ours["right"]
    assert ours["peak_mb"] > 0
    assert verdict["fit_ratio"] == theirs["fit_seconds"] / ours["fit_seconds"]
    assert document["skipped"] == {"magic": "it needs --data"}
    assert 0 < sum(alone["stage_seconds"].values()) < alone["first_fit_seconds"]
    chart.main([str(path), str(tmp_path / "chart.png")])
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_a_pass_counts_each_row_and_vector_that_share_a_pair_once():
    X, y = blobs(2400, 300, classes=2)
    with inside.observed() as facts:
        model = SVC(C=10, gamma=1e-4).fit(X, y)
    assert sum(facts["stage_values"].values()) == model.certificate_.kernel_evaluations
    assert facts["cache_mb"] > 0
    model = SVC(C=10).fit(*(data := blobs(90, classes=4, spread=0.5)))
    met = sum(np.outer(np.isin(data[1], (i, j)), beta != 0) for i, j, beta, _ in pair_models(model))
    assert inside.pass_values(model, data[1]) == np.count_nonzero(met) < met.size


def test_the_extremes_run_to_their_last_measurement(capsys):
    extremes.main(["--rows", "200", "--repeats", "1"])
    assert "precomputed" in capsys.readouterr().out


def test_memory_is_measured_in_new_processes(capsys):
    memory.main(["--shapes", "500x4", "--machines", "linear", "--layouts", "mapped", "sparse32"])
    assert capsys.readouterr().out.count("support vectors") == 2


def table_of(output):
    lines = (line.strip("|").split("|") for line in output.splitlines() if line.startswith("|"))
    return [[cell.strip() for cell in cells] for cells in lines][2:]


@pytest.mark.parametrize("name", ["corpus-20", "corpus-c-100"])
def test_a_linear_fit_has_the_objective_of_scikit_learns(name, capsys):
    flags = "--parts defaults slow --rows 300 --repeats 1 --libraries fastsvm scikit-learn"
    linear.main([name, *flags.split()])
    ours, theirs = table_of(capsys.readouterr().out)
    assert ours[-1] == "certified"
    assert float(ours[3]) == pytest.approx(float(theirs[3]), rel=1e-3)


@pytest.mark.parametrize(
    ("part", "name", "lines"), [("predict", "narrow", 27), ("growth", "noisy", 2)]
)
def test_the_other_linear_parts_run_to_their_last_measurement(part, name, lines, capsys):
    linear.main([name, "--parts", part, "--rows", "300", "--repeats", "1"])
    table = table_of(capsys.readouterr().out)
    assert len(table) == lines
    assert all(map(all, table))


@pytest.mark.parametrize(
    ("name", "y", "expected"),
    [
        ("covtype", [2, 1], 2.5 + 0 + 1),
        ("covtype-l1", [1, 2], 3 + 16 + 1),
        ("covtype-svc", [1, 2], 2 + 4 + 1),
        ("cadata", [1.0, 2.0], 2.5 + 2 + 2),
    ],
)
def test_a_linear_objective_is_that_of_its_case(name, y, expected):
    case = (linear_cases.DEFAULTS | linear_cases.OPTIONS | linear_cases.KERNEL)[name]
    arrays = map(np.array, ([[1], [-0.5]], y, [[2.0]], [1.0]))
    assert linear_cases.objective(case, *arrays) == expected


@pytest.mark.parametrize(
    ("objective", "certified", "ratio"), [(1, True, "4.00x"), (3, True, "(4.00x)"), (1, False, "")]
)
def test_a_linear_ratio_counts_only_for_a_model_as_good(objective, certified, ratio):
    results = {
        "fastsvm": {"seconds": 1, "objective": objective, "certified": certified},
        "snapml": {"seconds": 4, "objective": 2, "certified": None},
    }
    assert linear_fits.verdict("snapml", results, 60)[3] == ratio


def test_the_sweep_lists_slow_cells_and_cliffs_and_excuses_only_wrong_answers(capsys):
    sheet = {"C": [1, 2, 4, 8, 16]}
    cells, quick = sweep_cells.cells_of(sheet), dict.fromkeys(sweep.USES, 1)
    ours, theirs = [1, 31, 20, 20, 20], [{"fit": 2}, {}, {"fit": 19}, {"fit": 19, "gap": 1}, {}]
    results = {
        str(cell): {"ours": quick | {"fit": seconds}, "theirs": times}
        for cell, seconds, times in zip(cells, ours, theirs, strict=True)
    }
    assert sweep.report(sheet, cells, results) == 2
    lines = [line.partition(":")[0].split() for line in capsys.readouterr().out.splitlines()]
    verdicts = [(words[0], words[-1]) for words in lines]
    assert verdicts == [("LISTED", "C=2"), ("LISTED", "C=4"), ("excused", "C=8")]


def test_the_sweep_runs_chosen_cells_and_resumes(tmp_path, capsys):
    sheets = sweep_cells.GENERATED.values()
    assert len({cell for sheet in sheets for cell in sweep_cells.cells_of(sheet)}) >= 300
    flags = [
        "shapes",
        "--only",
        "rows=30",
        "features=2",
        "--json",
        str(path := tmp_path / "a.json"),
    ]
    sweep.main(flags)
    assert "of 3 cells" in capsys.readouterr().out
    first = json.loads(path.read_text())
    assert all(result["ours"].keys() == set(sweep.USES) for result in first.values())
    sweep.main([*flags, "--resume"])
    assert json.loads(path.read_text()) == first


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_sweeps_audit_passes_only_a_solved_model(name):
    X, y = blobs(90, classes=3)
    solved, cut = (getattr(svm, name)(tol=tol).fit(X, y) for tol in (1e-6, 0.5))
    assert kkt_gap(solved, X, y) < 1e-4 < sweep.WRONG_GAP < kkt_gap(cut, X, y)


def test_the_options_log_loss_agrees_with_libsvms(capsys):
    options.main(["generated-classes", "--rows", "300", "--repeats", "1"])
    cells = capsys.readouterr().out.splitlines()[-1].replace("|", " ").split()
    row = dict(zip(options.COLUMNS, cells, strict=True))
    assert float(row["log loss"]) == pytest.approx(float(row["LIBSVM's"]), rel=0.1)


def test_a_composed_kernel_agrees_with_the_peers_callable():
    case, split = cases.CASES["generated-composed"], cases.load("generated-composed", None, 300)
    results = {name: measure.run(name, case, split, 1, 60) for name in ("fastsvm", "scikit-learn")}
    assert measure.judge(case, results)["fit_peer"] == "scikit-learn"


def test_kernel_matrices_agree_with_their_peers(capsys):
    assert matrices.main(["--rows", "150", "--repeats", "1"]) == 0
    assert capsys.readouterr().out.count("| yes") >= 4


def test_the_cost_of_a_value_is_timed_on_all_values():
    X = np.random.default_rng(0).normal(size=(6000, 3))
    profile = np.zeros((len(STAGES), 2), np.int64)
    matrices.uses(RBF(0.1), X)["solver steps"](profile=profile)
    assert profile[:, 1].sum() == pytest.approx(len(X) ** 2, rel=0.05)


def test_another_machine_agrees_with_its_peer(capsys):
    assert machines.main(["ridge", "--rows", "300", "--repeats", "1"]) == 0
    assert float(capsys.readouterr().out.split("|")[-2]) < 1e-9


def test_a_search_and_leave_one_out_agree_with_their_peers(monkeypatch):
    monkeypatch.setattr(searches, "GRID", {"C": [0.5, 8], "gamma": [0.1]})
    with joblib.parallel_config(backend="threading"):
        assert searches.main(["--rows", "100", "--repeats", "1"]) == 0


def test_pruning_is_judged_by_the_winners_test_scores(monkeypatch):
    monkeypatch.setattr(searches, "GRID", {"C": [1e-3, 0.5, 8], "gamma": [0.1, 9]})
    assert pruning.main(["--rows", "300"]) == 0
    monkeypatch.setattr(pruning, "MOST_MEAN_LOSS", -1)
    assert pruning.main(["--rows", "300"]) == 1


def test_the_train_command_agrees_with_svm_train(libsvm):
    assert files.main(["--rows", "300", "--repeats", "1"]) == 0


@pytest.mark.parametrize("name", cases.GENERATED)
def test_generated_cases_have_their_stated_size(name):
    X, y, X_test, _ = cases.load(name, None, rows=50)
    assert (X.shape[0], len(y), X_test.shape[0], X.dtype) == (50, 50, cases.TEST_ROWS, np.float64)


def job_of(*pieces):
    return replay.Job(
        1e12, [piece if isinstance(piece, list) else [float(piece)] for piece in pieces]
    )


@pytest.mark.parametrize(
    ("work", "count", "seconds"),
    [
        ([10.0, job_of(*[1] * 64), 5.0], 1, 79),
        ([10.0, job_of(*[1] * 64), 5.0], 16, 19),
        ([job_of(*[1] * 17)], 16, 2),
        ([job_of(1, 1, 1, 9)], 2, 10),
        ([job_of(1, [2.0, job_of(*[1] * 40)])], 4, 12),  # idle threads help with the inner job
        ([job_of(*[1] * 4)._replace(cycles=1e5)], 4, 4),  # too small to start a thread
        ([job_of(1, 1), None, job_of(1, 1)._replace(cycles=1e5)], 2, 3),  # threads last one call
    ],
)
def test_a_replay_takes_as_long_as_the_plain_schedule(work, count, seconds):
    assert replay.replay(work, count) == pytest.approx(seconds, abs=0.01)


def test_a_trace_is_read_as_jobs_within_pieces():
    events = [[-1, 0], [2, 7], [0, 0], [1, 8], [0, 0], [0, 0]]
    inner = replay.Job(8, [[5.0]])
    expected = [1.0, None, 2.0, replay.Job(7, [[3.0], [4.0, inner, 6.0]]), 7.0]
    assert replay.nest([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], events) == expected


def test_the_threads_benchmark_projects_within_the_possible(tmp_path):
    path = tmp_path / "threads.json"
    threads.main(["generated-narrow", "--rows", "1500", "--repeats", "1", "--json", str(path)])
    found = json.loads(path.read_text())["generated-narrow"]
    assert 0 < found["serial_share"] < 1
    assert 0 < found["projected"]["16"] < 16


def test_the_anytime_benchmark_has_a_line_for_each_limit(capsys):
    anytime.main(["generated-narrow", "--rows", "300", "--limits", "1e-9", "100"])
    *_, short, ample = capsys.readouterr().out.splitlines()
    assert (short.count("none"), ample.count("none"), ample.count("%")) == (2, 0, 3)


def test_a_baseline_comes_from_its_folder_and_is_no_peer(tmp_path):
    (package := tmp_path / "fastsvm").mkdir()
    (package / "__init__.py").write_text("from sklearn.svm import SVC\n")
    (package / "kernels.py").write_text("RBF = Polynomial = lambda *_, **__: 0\n")
    path = tmp_path / "results.json"
    flags = f"--rows 300 --repeats 1 --libraries fastsvm baseline --json {path}".split()
    assert main(["generated-narrow", "--baseline", str(tmp_path), *flags]) == 0
    verdict = json.loads(path.read_text())["cases"]["generated-narrow"]
    assert verdict["results"]["baseline"]["certified"] is None
    assert verdict["baseline_ratio"] > 0
    assert "fit_peer" not in verdict
