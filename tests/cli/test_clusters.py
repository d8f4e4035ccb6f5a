"""--cluster, and that an id is the same cluster however a file holds it."""

import datetime as dt
import decimal
import uuid

import numpy as np
import pyarrow
import pytest

import streamscore as ss
from streamscore.cli.keys import cluster_hashes, cluster_key
from streamscore.inputs.fingerprints import Fingerprints

COLUMNS = "--label y --score p"
USERS = np.arange(40).repeat(6)
_rng = np.random.default_rng(0)
Y = _rng.integers(2, size=len(USERS))
P, Q = 1 / (1 + np.exp(1 - Y * _rng.normal(2, 2, 40)[USERS] + _rng.normal(size=(2, len(Y)))))


def rows(users, part=slice(None)):
    columns = zip(Y.tolist(), P.tolist(), Q.tolist(), users, strict=True)
    return [dict(zip(["y", "p", "q", "user"], row, strict=True)) for row in columns][part]


def as_csv(records):
    return "y,p,q,user\n" + "".join(",".join(map(str, row.values())) + "\n" for row in records)


def interval(report, metric="roc_auc"):
    return pytest.approx((report[f"{metric}_ci_lower"], report[f"{metric}_ci_upper"]))


def test_intervals_allow_for_clusters_and_say_so(run, as_json, write):
    write("rows", rows(USERS.tolist()))
    expected = ss.Clustered(ss.BinaryMetrics()).update(Y, P, cluster=USERS)
    found = as_json("eval rows --cluster user --level 0.9", COLUMNS)
    assert expected.confidence_interval("f1", 0.9) == interval(found, "f1")
    assert (found["clustered"], found["level"]) == (True, 0.9)
    printed = run("eval rows --cluster user", COLUMNS).stdout
    assert "95% interval [{:.4f}, {:.4f}]".format(*expected.confidence_interval("f1")) in printed
    assert "clusters of rows by user" in printed

    lower, _ = expected.confidence_interval("roc_auc")
    test = f"--require roc_auc_ci_lower>{lower + 1e-6}"
    assert run("eval rows --cluster user", COLUMNS, test).exit_code == 1
    assert run("eval rows", COLUMNS, test).exit_code == 0


def test_a_comparison_allows_for_clusters_of_several_columns(as_json, write):
    write(
        "rows",
        [
            row | {"site": f"s{row['user'] % 4}", "user": row["user"] // 4}
            for row in rows(USERS.tolist())
        ],
    )
    expected = ss.Comparison(ss.BinaryMetrics(), ["p", "q"])
    expected.update(Y, {"p": P, "q": Q}, cluster=USERS)
    found = as_json("eval rows --label y --task binary --score p,q --cluster site,user --metric f1")
    assert found["p"]["differences"]["q"]["f1"]["p_value"] == pytest.approx(
        expected.difference("f1").p_value
    )
    assert expected.confidence_interval("f1", "q") == interval(found["q"], "f1")


def test_a_user_is_one_cluster_across_files_formats_and_python(run, as_json, write):
    users = USERS.tolist()
    parts = [
        write("0.csv", as_csv(rows(users, slice(0, None, 6)))),
        write("1.csv", as_csv(rows([f" {user}.0" for user in users], slice(1, None, 6)))),
        write("2.jsonl", rows(list(map(str, users)), slice(2, None, 6))),
        write("3", pyarrow.Table.from_pylist(rows(users, slice(3, None, 6)))),
        write("4", pyarrow.Table.from_pylist(rows(list(map(float, users)), slice(4, None, 6)))),
    ]
    run("eval", *parts, COLUMNS, "--cluster user --save command")
    python = ss.Clustered(ss.BinaryMetrics())
    python.update(Y[5::6], P[5::6], cluster=USERS[5::6]).save("python")
    run("merge command python -o all")
    expected = python.empty().update(Y, P, cluster=USERS)
    assert expected.confidence_interval("roc_auc") == interval(as_json("report all"))


ID = uuid.UUID(int=7)
SPELLINGS = {
    7: [7, 7.0, np.float32(7), "7", " 7 ", "7.0", "7.00", b"7", decimal.Decimal("7.00")],
    1: [True, "true", "TRUE", "1"],
    0: [False, "0", "0.0", -0.0],
    -7: [-7, "-7", "-7.0"],
    "07": ["07", " 07"],
    "7.5": [7.5, "7.5"],
    "ab c": ["ab c", "ab c\t", b"ab c"],
    "Ab c": ["Ab c"],
    "NA": ["NA"],
    "0x7": ["0x7"],
    "\xe9": ["\xe9", "e\u0301", "\xe9".encode()],
    "\\xff": [b"\xff"],
    2**63 - 1: [2**63 - 1, str(2**63 - 1)],
    8 * 10**18 + 1: [8 * 10**18 + 1, str(8 * 10**18 + 1)],
    2**64 - 2: [np.uint64(2**64 - 2), str(2**64 - 2)],
    10**20 - 1: [str(10**20 - 1), decimal.Decimal(10**20 - 1)],
    "1" * 30: ["1" * 30, decimal.Decimal("1" * 30)],
    str(ID): [str(ID)],
    "2024-03-01": ["2024-03-01", dt.date(2024, 3, 1), "2024-03-01 00:00:00"],
    "2024-03-01T10:30:00": [
        dt.datetime(2024, 3, 1, 10, 30),
        "2024-03-01 10:30",
        "2024-03-01T10:30Z",
    ],
}


@pytest.mark.parametrize("key", SPELLINGS)
def test_every_spelling_of_an_id_has_the_hash_that_python_gives_it(key):
    (expected,) = Fingerprints.of([key]).lows
    for value in SPELLINGS[key]:
        column = pyarrow.array([value, None, value], pyarrow.scalar(value).type)
        for values in (column, column[2:], column.dictionary_encode()):
            found = cluster_hashes(values)
            assert found.bad.tolist() == values.is_null().to_pylist()
            assert set(found.values[~found.bad]) == {expected}, value


def test_a_column_of_every_kind_of_text_is_hashed_as_each_would_be_alone():
    texts = [value for values in SPELLINGS.values() for value in values if isinstance(value, str)]
    expected = Fingerprints.of(list(map(cluster_key, texts))).lows
    assert cluster_hashes(pyarrow.array(texts)).values.tolist() == expected.tolist()


def test_a_missing_or_rounded_id_is_never_a_cluster(run, as_json, write):
    text = "y,p,user\n1,0.9,a\n0,0.2, \n0,0.1,b\n"
    with pytest.raises(ValueError, match=r"row 3, column 'user'.*as a cluster.*--skip-missing"):
        run("eval - --cluster user", COLUMNS, stdin=text)
    assert as_json("eval - --cluster user --skip-missing", COLUMNS, stdin=text)["rows"] == 2
    write("rows", pyarrow.table({"y": [1], "p": [0.5], "user": [2.0**60]}))
    with pytest.raises(ValueError, match="save the ids as integers or text"):
        run("eval rows --cluster user", COLUMNS)


def test_groups_have_their_values_beside_the_clustered_intervals(as_json, write):
    write("rows", [row | {"shop": row["user"] % 2} for row in rows(USERS.tolist())])
    both = as_json("eval rows --cluster user --by shop", COLUMNS)
    assert both["groups"] == as_json("eval rows --by shop", COLUMNS)["groups"]
    alone = as_json("eval rows --cluster user", COLUMNS)
    assert (alone["roc_auc_ci_lower"], alone["roc_auc_ci_upper"]) == interval(both)
