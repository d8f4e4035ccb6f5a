"""Each spelling of a time gives that time, and nothing else is taken for one."""

import numpy as np
import pyarrow
import pytest

from streamscore.files.chunk import Ambiguous
from streamscore.files.dates import Dates

TIMES = {
    "2024/03/31": "2024-03-31",
    "2024-3-1 7:05": "2024-03-01T07:05",
    "31.03.2024 23:59:58,25": "2024-03-31T23:59:58.25",
    "31. 3. 2024": "2024-03-31",
    "29 Feb 2024": "2024-02-29",
    "1 Sept 2024": "2024-09-01",
    "01-OCT-2024 12:30 am": "2024-10-01T00:30",
    "August 31, 2024, 1:02:03 PM": "2024-08-31T13:02:03",
    "2024-Mar-02": "2024-03-02",
    "2024-03-01 10:00:00.123 UTC": "2024-03-01T10:00:00.123",
    "2024-03-01 00:30:00 +0200": "2024-02-29T22:30",
    "2024/03/01 22:00-05:00": "2024-03-02T03:00",
    "2024-03-01T10:00:00.123456789Z": "2024-03-01T10:00:00.123456",
    "20240331": "2024-03-31",
    "20240331T1200": "2024-03-31T12:00",
    "2024-W13-7": "2024-03-31",
    "1709287200.5": "2024-03-01T10:00:00.5",
    "1709287200000": "2024-03-01T10:00",
}
NO_TIMES = [
    *("31/02/2024", "2023-02-29", "31 Apr 2024", "Feb 30, 2024", "20240231", "2024/13/01"),
    *("1 junk 2024", "2 marble 2024", "2024/03/01 25:00", "2024/03/01 10:00 EST", "10:00", ""),
    None,
]


def read(*texts, form=None):
    return Dates(form)(pyarrow.array(texts, pyarrow.string())).tolist()


def test_each_form_alone_and_among_the_others():
    expected = np.array(list(TIMES.values()), "M8[us]").tolist()
    assert [read(text)[0] for text in TIMES] == expected
    assert read(*TIMES, *NO_TIMES) == expected + [None] * len(NO_TIMES)


@pytest.mark.parametrize("text", NO_TIMES)
def test_an_impossible_date_is_unreadable(text):
    assert read(text) == read(text, form="%d/%m/%Y") == [None]


def test_the_order_of_day_and_month_is_remembered():
    dates = Dates(None)
    dates(pyarrow.array(["03/31/2024"]))
    assert dates(pyarrow.array(["01.02.2024"]))[0] == np.datetime64("2024-01-02")
    with pytest.raises(Ambiguous, match="other way round"):
        dates(pyarrow.array(["31/03/2024"]))


@pytest.mark.parametrize(
    ("text", "cause"), [("13/02/24", "year"), ("1 Mar 24", "year"), ("01/02/2024", "may come")]
)
def test_a_doubtful_date_is_refused_at_its_own_row(text, cause):
    with pytest.raises(Ambiguous, match=cause) as caught:
        read("02/02/2024", "02/02/2024", text)
    assert caught.value.index == 2


def test_a_format_may_have_fractions_and_zones():
    found = read("01/02/24 10:00:00.5+0100", form="%d/%m/%y %H:%M:%S.%f%z")
    assert found == [np.datetime64("2024-02-01T09:00:00.5").item()]
