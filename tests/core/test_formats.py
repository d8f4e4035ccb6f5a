"""Files of every format version open whole, and no mutation of one gets past the loader."""

import shutil
import sys

import pytest
from fixtures import write_formats as known
from support import FIXTURES, ROOT, python

import streamscore as ss
from streamscore.storage.container import VERSION

VERSIONS = range(1, VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_saved_states_open(version):
    for name, expected in known.states().items():
        assert ss.load(FIXTURES / f"format-{version}" / f"{name}.state") == expected


@pytest.mark.parametrize("version", VERSIONS)
def test_a_label_join_opens_and_goes_on(version, tmp_path):
    shutil.copy(FIXTURES / f"format-{version}" / "join.db", tmp_path)
    with ss.LabelJoin(tmp_path / "join.db", known.monitor()) as join:
        join.log_labels(known.ROW[140:], known.NAMES[140:])
        assert join.monitor == known.states()["monitor"]
        assert join.counts() == (200, 0, 0, 0, 0, 10, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
def test_fuzzed_states_are_refused_or_work():
    loaded, refused = map(int, python("import fuzz; fuzz.run(3000)", cwd=ROOT / "tests").split())
    assert min(loaded, refused) > 100
