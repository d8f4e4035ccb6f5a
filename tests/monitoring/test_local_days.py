"""Days and weeks in a named time zone, against each row's own local date."""

import datetime as dt
import json
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from support import sample

import streamscore as ss

HOUR, DAY = 3600, 86_400
CHANGES_OF_CLOCK = [
    ("Europe/Paris", "1h", "2024-03-31"),
    ("Europe/Paris", "5min", "2024-10-27"),
    ("America/St_Johns", "30min", "2024-11-03"),
    ("Australia/Lord_Howe", "30min", "2024-04-07"),  # By half an hour.
    ("America/Santiago", "1h", "2024-09-08"),  # There is no midnight.
    ("America/Havana", "1h", "2024-11-03"),  # There are two.
    ("Asia/Kathmandu", "15min", "2024-06-01"),
    ("Pacific/Kiritimati", "1h", "2024-06-01"),
    ("Pacific/Apia", "1h", "2011-12-30"),  # There is no such day.
]


def around(date, zone, step, keep="30d"):
    """A monitor with a row every 10 minutes for 20 days, the rows, and their local dates."""
    times = dt.datetime.fromisoformat(f"{date}T00:00Z").timestamp() + 600 * np.arange(-1440, 1440)
    y, scores = sample("binary", len(times))
    dates = np.array([dt.datetime.fromtimestamp(t, ZoneInfo(zone)).date() for t in times], "M8[D]")
    monitor = ss.Monitor(ss.BinaryMetrics(), step, keep, zone=zone)
    return monitor.update(y, scores, time=times), y, scores, dates


@pytest.mark.parametrize(("zone", "step", "date"), CHANGES_OF_CLOCK)
def test_days_break_at_local_midnight(zone, step, date):
    monitor, y, scores, dates = around(date, zone, step)
    table = ss.from_bytes(monitor.to_bytes()).history(["roc_auc"], every="1d")
    assert table["date"].tolist() == np.unique(dates).tolist()
    assert (table["start"][1:] == table["end"][:-1]).all()
    for day, end, auc in zip(table["date"], table["end"], table["roc_auc"], strict=True):
        expected = ss.BinaryMetrics().update(y[dates == day], scores[dates == day])
        assert monitor.window("1d", end) == expected
        np.testing.assert_allclose(auc, expected.roc_auc())


@pytest.mark.parametrize(("zone", "step", "date"), CHANGES_OF_CLOCK[:-1])
def test_weeks_run_from_monday_to_monday(zone, step, date):
    monitor, _, _, dates = around(date, zone, step)
    table = monitor.history(["f1"], every="1w")
    assert {day.weekday() for day in table["date"].tolist()} == {0}
    assert table["rows"].tolist() == [
        ((dates >= monday) & (dates < monday + 7)).sum() for monday in table["date"]
    ]
    assert table["rows"].sum() == len(dates)


def test_other_spans_are_elapsed_time_and_naive_times_are_utc():
    monitor, *_ = around("2024-10-27", "Europe/Paris", "1h")
    assert monitor.window("1d", "2024-10-28T00:00+01:00").rows == 25 * 6
    assert monitor.window("1d", "2024-10-27T23:00").rows == 25 * 6
    assert monitor.window("1d", "2024-10-27T12:00").rows == 24 * 6
    table = monitor.history(["f1"], every="6h")
    assert (set(table["rows"]), "date" in table) == ({36}, False)


def test_drift_compares_a_long_day_with_the_day_before():
    monitor, _, scores, dates = around("2024-10-27", "Europe/Paris", "1h")
    day = np.datetime64("2024-10-27")
    expected = ss.drift(
        *(
            ss.BinaryMetrics().update(dates[dates == d] == d, scores[dates == d])
            for d in (day, day - 1)
        )
    )
    assert monitor.drift("1d", "1d", end="2024-10-28T00:00+01:00") == pytest.approx(expected)
    table = monitor.history(["ks"], every="1d", reference="1d")
    assert table["ks"][table["date"] == day] == pytest.approx(expected.ks)


def test_a_window_as_long_as_keep_can_be_read_at_every_hour_of_a_change_of_clock():
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", "2d", zone="Europe/Paris")
    start, found = dt.datetime(2024, 10, 20, tzinfo=dt.UTC).timestamp(), set()
    for hour in range(12 * 24):
        rows = monitor.update(1, 0.5, time=start + HOUR * hour).window("2d").rows
        found |= {rows} if hour > 48 else set()
    assert found == {48, 49}


@pytest.mark.parametrize(
    ("zone", "step", "message"),
    [
        ("Asia/Kolkata", "1h", "divides 30min"),
        ("Asia/Kathmandu", "30min", "divides 15min"),
        ("Europe/Paris", "1d", "divides 1h"),
        ("UTC", "7min", "divides 1d"),
        ("Paris", "1h", "name of a time zone"),
        ("Europe", "1h", "name of a time zone"),
        (2, "1h", "name of a time zone"),
    ],
)
def test_a_step_that_cannot_fit_and_an_unknown_zone_are_refused(zone, step, message):
    with pytest.raises(ValueError, match=message):
        ss.Monitor(ss.BinaryMetrics(), step, "7d", zone=zone)


def test_days_under_an_old_offset_that_does_not_fit_are_refused():
    monitor, *_ = around("2010-06-01", "America/Caracas", "1h")
    with pytest.raises(ValueError, match="divides 30min"):
        monitor.history(every="1d")


def test_the_zone_is_a_setting():
    paris = ss.Monitor(ss.BinaryMetrics(), zone="Europe/Paris")
    assert ss.Monitor(ss.BinaryMetrics(), **json.loads(json.dumps(paris.options()))) == paris
    assert paris != ss.Monitor(ss.BinaryMetrics())
    with pytest.raises(ValueError, match="the setting zone differs"):
        paris.merge(ss.Monitor(ss.BinaryMetrics()))


def test_a_plot_shows_local_time():
    pytest.importorskip("matplotlib")
    from matplotlib.figure import Figure

    from streamscore import plots

    monitor, *_ = around("2024-06-01", "Asia/Tokyo", "1h", keep="1d")
    ax = plots.history(monitor, ax=Figure().subplots())
    assert ax.get_xlabel() == "Start of period (Asia/Tokyo)"
    assert ax.xaxis.get_major_formatter().format_data_short(0).startswith("1970-01-01 09:00")


DATE_FORMS = [str, lambda day: day.item(), lambda day: day]


@pytest.mark.parametrize("form", DATE_FORMS)
@pytest.mark.parametrize(("zone", "step", "date"), CHANGES_OF_CLOCK[:-1])
def test_a_date_alone_ends_a_window_at_local_midnight(zone, step, date, form):
    monitor, y, scores, dates = around(date, zone, step)
    day = np.datetime64(date)
    expected = ss.BinaryMetrics().update(y[dates == day], scores[dates == day])
    assert monitor.window("1d", form(day + 1)) == expected
    table = monitor.history(["f1"], every="1d", start=form(day), end=form(day + 2))
    assert table["date"].tolist() == [day, day + 1]


@pytest.mark.parametrize("form", DATE_FORMS)
@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_row_with_a_date_alone_counts_on_that_local_day(zone, form, tmp_path):
    days = np.datetime64("2024-11-01") + np.arange(300) // 60
    times, labels = list(map(form, days)), [0] * len(days)
    batch = ss.Monitor(ss.BinaryMetrics(), "1h", zone=zone).update(labels, [0.5] * 300, time=times)
    table = batch.history(["f1"], every="1d")
    assert (table["date"].tolist(), set(table["rows"])) == (np.unique(days).tolist(), {60})
    single = batch.empty()
    with ss.LabelJoin(tmp_path / "labels.db", batch.empty()) as join:
        for row, time in enumerate(times):
            single.update(0, 0.5, time=time)
            if row % 60 == 0:
                join.log_predictions(row, 0.5, time=time)
        served = join.monitor.history(["served_rows"], every="1d")
    assert single == batch
    assert served["date"].tolist() == table["date"].tolist()


def test_midnight_without_a_zone_is_a_time_and_so_utc():
    monitor = ss.Monitor(ss.BinaryMetrics(), "1h", zone="America/New_York")
    times = ["2024-06-02", "2024-06-02T00:00", dt.datetime(2024, 6, 2), "2024-06-02T00:00Z"]
    table = monitor.update([0] * 4, [0.5] * 4, time=times).history(["f1"], every="1d")
    assert table["rows"].tolist() == [3, 1]
