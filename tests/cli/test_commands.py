"""eval, merge, report and watch."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request

import pytest
from support import eventually, fetch, python

import streamscore as ss

COMMAND = [sys.executable, "-m", "streamscore"]
ROWS = "y,p,q,country\n1,0.9,0.1,NA\n0,0.2,0.3,NA\n1,0.3,0.8,fr\n0,0.4,0.2,fr\n0,0.1,0.9,jp\n"


def test_every_real_file_gives_scikit_learns_values(real, as_json):
    for name, entry in real.manifest.items():
        labels = entry["label_column"]
        options = [f"--task {entry['task']} --score {','.join(entry['score_columns'])}"]
        options.append(f"--label {labels if isinstance(labels, str) else ','.join(labels)}")
        options += ["--score-type raw"] * (not entry["scores_are_probabilities"])
        options += [f"--pos-label {entry['pos_label']}"] * (entry["task"] == "binary")
        found, expected = as_json("eval", real.folder / name, *options), entry["sklearn"]
        for column, values in expected.get("by_score_column", {None: expected}).items():
            for metric in {"roc_auc", "average_precision", "accuracy", "f1"} & values.keys():
                value = (found[column] if column else found)[metric]
                assert value == pytest.approx(values[metric], abs=1e-12), (name, metric)


def test_published_values_with_weights_thresholds_and_groups(real, as_json):
    name = "hpc_cv.parquet"
    found = as_json(
        "eval", real.folder / name, "--label obs --score VF,F,M,L --pred pred --weight weight"
    )
    for ours, theirs in (("f1", "f1_macro"), ("mcc", "mcc"), ("log_loss", "log_loss")):
        assert found[ours] == pytest.approx(real.published(name)[f"{theirs}[sample_weight]"])

    name = "ecg_multilabel.csv"
    entry, published = real.manifest[name], real.published(name)
    lists = (
        entry["label_column"],
        entry["score_columns"],
        published["thresholds (score > t)"].values(),
    )
    options = "--label {} --score {} --threshold {}".format(*(",".join(map(str, x)) for x in lists))
    found = as_json("eval", real.folder / name, options)
    assert {label: round(found[f"f1/{label}"], 3) for label in published["f1"]} == published["f1"]

    options = "--label outcome --score ndka --pos-label poor --score-type raw --by gender"
    women = as_json("eval", real.folder / "asah.csv", options)["groups"]["Female"]
    assert women["roc_auc"] == pytest.approx(
        real.published("asah.csv")["roc_auc[ndka,gender=Female]"]
    )


def test_groups_come_worst_first_and_undefined_is_null(run, as_json):
    groups = as_json("eval - --label y --score p --by country", stdin=ROWS)["groups"]
    assert [(name, g["roc_auc"]) for name, g in groups.items()] == [
        ("fr", 0),
        ("NA", 1),
        ("jp", None),
    ]
    assert re.search(
        r"jp +1 .*undefined", run("eval - --label y --score p --by country", stdin=ROWS).stdout
    )


@pytest.mark.parametrize(
    ("test", "rows", "status"),
    [
        ("roc_auc>=0.8", 6, 0),
        ("roc_auc>=0.9", 6, 1),
        ("specificity==1", 6, 0),
        ("rows>5", 6, 1),
        ("roc_auc<2", 2, 1),
    ],
)
def test_require_sets_the_exit_status(run, test, rows, status):
    text = "\n".join(ROWS.split()[:rows])
    result = run("eval - --label y --score p --require", test, stdin=text)
    assert (result.exit_code, "Failed" in result.stderr) == (status, bool(status))


@pytest.mark.parametrize("grouping", ["", "--by country"])
def test_save_merge_and_compare(run, as_json, grouping):
    for name in "ab":
        Path(f"{name}.csv").write_text(ROWS if name == "a" else ROWS.replace("0.9", "0.15"))
        run(f"eval {name}.csv --label y --score p --save {name}.state", grouping)
    run("merge *.state -o both")
    assert as_json("report both") == as_json("eval *.csv --label y --score p", grouping)
    assert re.search(
        r"a\.state +b\.state[\s\S]*roc_auc +0\.8333 +0\.5000", run("report a.state b.state").stdout
    )

    os.link("a.state", "link")
    ss.BinaryMetrics(threshold=0.1).save("other")
    for arguments, message in [
        ("merge a.state link -o out", "same file"),
        ("merge a.state b.state -o b.state", "write over"),
        ("merge a.state other -o out", "threshold|holds a Grouped"),
        ("merge a.state a.csv -o out", "a.csv: this is not a saved"),
        ("eval a.csv --label y --score p --save a.csv", "write over"),
        ("eval a.csv --label y --score p --html nowhere/page", "folder that exists"),
        ("eval a.csv --label y --score p --require auc>1", "no metric is called"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(arguments)
    assert not Path("out").exists()


def test_states_merge_whatever_case_their_files_gave_the_labels(run):
    for name in ("ok", "OK"):
        save = f"--save {name.isupper()}"
        run("eval - --label y --score p --pos-label bad", save, stdin=f"y,p\n{name},0.1")
    run("merge True False -o both")
    assert ss.load("both").tn() == 2


def test_a_mistake_gives_one_line_and_status_two_in_the_middle_of_a_pipe():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "eval", "-", "--label=y", "--score=p"], **pipes) as process:
        output, error = process.communicate(b"y,p\n1,oops\n" + b"1,0.5\n" * 20_000_000, timeout=100)
    assert (process.returncode, output, error.count(b"\n")) == (2, b"", 1)
    assert error.startswith(b"Error: standard input: row 2")


def test_help_loads_nothing_heavy_and_a_missing_extra_is_named():
    heavy = "{'numba', 'pyarrow', 'matplotlib'} & set(sys.modules)"
    assert python(f"import sys, streamscore.cli.commands; print({heavy})") == "set()"
    code = "import sys; sys.modules['click'] = None; from streamscore.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install ".[cli]"' in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "rows").write_text(ROWS)
    ours, theirs = os.openpty()
    subprocess.run(
        [*COMMAND, "eval", tmp_path / "rows", "--label=y", "--score=p"], stderr=theirs, check=True
    )
    assert b"100%" in os.read(ours, 4096)


@pytest.mark.skipif(sys.platform == "win32", reason="watch needs POSIX pipes")
def test_watch_survives_bad_lines_serves_metrics_stops_cleanly_and_resumes(tmp_path):
    state = tmp_path / "state"
    command = [*COMMAND, "watch", "--label=y", "--score=p", "--by=c", f"--checkpoint={state}"]
    good = [json.dumps({"y": i % 2, "p": i / 100, "c": "fr"}) for i in range(100)]
    bad = [
        '{"y": -1, "p": 0.5, "c": "fr"}',
        '{"y": 1, "p": "0,5", "c": "fr"}',
        "{oops",
        "[1]",
        '{"y": 1, "c": "fr"}',
        '{"y": 1, "p": 7, "c": "fr"}',
        '{"y": 5, "p": 0.5, "c": "fr"}',
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)

    with subprocess.Popen(
        [*command, "--port=0", "--allow-host=ours.test", "--checkpoint-every=0.1s"],
        text=True,
        **pipes,
    ) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/metrics", process.stderr.readline())[0]
            print(
                *bad[:2], *good[:50], *bad[2:], *good[50:], sep="\n", file=process.stdin, flush=True
            )
            eventually(lambda: "streamscore_rows_total 100.0" in fetch(url))
            assert "streamscore_malformed_lines_total 7.0" in fetch(url)
            assert "streamscore_rows_total" in fetch(Request(url, headers={"Host": "ours.test"}))
            with pytest.raises(HTTPError, match="400"):
                fetch(Request(url, headers={"Host": "elsewhere.test"}))
            eventually(lambda: ss.load(state).rows == 100)
            second = subprocess.run(command, input="", capture_output=True, text=True)
            assert "another watch" in second.stderr
            print(good[0], file=process.stdin, flush=True)
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert "row 56, column 'p', value '7'" in process.stderr.read()
    assert ss.load(state).window("1h", group="fr").rows == 101

    resumed = subprocess.run(command, input=good[1], capture_output=True, text=True, check=True)
    assert re.search(r"rows +102", resumed.stdout)
    changed = subprocess.run([*command, "--step=1h"], input="", capture_output=True, text=True)
    assert (changed.returncode, "step differs" in changed.stderr, ss.load(state).rows) == (
        2,
        True,
        102,
    )
