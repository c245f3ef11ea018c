import dataclasses
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from report_cases import AWKWARD_NAMES, made_result, noise, page_data, points_of

import oddspan

TEN_MB = 10_000_000


def test_a_small_series_is_held_whole(tmp_path):
    result = made_result(noise(500, 2), [(100, 103, 1, 9)])
    data = page_data(result.to_html(tmp_path / "new" / "report.html"))
    assert not data["thinned"]
    np.testing.assert_allclose(points_of(data["curves"]["1"]), result.series.values[:, 1], 1e-6)


def test_five_million_rows_keep_every_spike_and_the_rows_around_events(tmp_path):
    values = noise(5_000_000)
    unflagged = np.arange(1_003, len(values), 77_777)
    values[unflagged] = np.resize([30, -30], len(unflagged))
    result = made_result(values, [(2_000_000, 2_000_003, 0, 9), (3_000_000, 3_400_000, 0, 5)])
    path = result.to_html(tmp_path / "report.html")
    assert path.stat().st_size < TEN_MB
    kept = points_of(page_data(path)["curves"]["0"]).index
    assert np.isin(unflagged, kept).all()
    assert np.isin(np.arange(1_999_900, 2_000_100), kept).all()


def test_thousands_of_channels_and_events_fit_with_their_spikes(tmp_path):
    events = [(row, row + 1, row % 2283, 5 + row % 17) for row in range(0, 6000, 2)]
    names = [f"<{column}> " + "é&" * 9 for column in range(2283)]
    result = made_result(noise(6000, 2283), events, names=names)
    path = result.to_html(tmp_path / "report.html")
    assert path.stat().st_size < TEN_MB
    data = page_data(path)
    peaks = [points_of(data["curves"][str(column)]).max() for column in range(2283)]
    np.testing.assert_allclose(peaks, result.series.values.max(axis=0), 1e-6)
    for event in data["events"]:
        assert points_of(data["curves"][str(event["lanes"][0][0])])[event["span"][0]] > 3
    assert "The plot shades all 3,000." in path.read_text(encoding="utf-8")


def test_many_events_without_explanations_fit(tmp_path):
    events = [(row, row + 40, 0, 5) for row in range(100, 300_000, 130)]
    result = made_result(noise(300_000, 8), events)
    result = dataclasses.replace(result, explanations=(), threshold=result.scores / 2)
    assert result.to_html(tmp_path / "report.html").stat().st_size < TEN_MB


def test_without_explanations_the_channels_that_stray_come_first(tmp_path):
    result = made_result(noise(400, 30), [(200, 205, 23, 9)])
    result = dataclasses.replace(result, explanations=())
    assert 23 in page_data(result.to_html(tmp_path / "report.html"))["leading"]


@pytest.mark.parametrize(("level", "spread"), [(1e12, 1), (0, 1e-12), (-5e6, 0.01)])
def test_readings_of_any_size_stay_apart(tmp_path, level, spread):
    values = level + spread * noise(300)
    data = page_data(made_result(values).to_html(tmp_path / "report.html"))
    np.testing.assert_allclose(points_of(data["curves"]["0"]), values, rtol=0, atol=spread / 1e3)


def test_a_stray_stamp_does_not_widen_an_events_view(tmp_path):
    times = pd.Index(np.r_[0, 1_700_000_000 + np.arange(399)])
    data = page_data(made_result(noise(400), [(50, 53, 0, 9)], times).to_html(tmp_path / "a.html"))
    assert np.ptp(data["events"][0]["view"]) < pd.Timedelta("1000s") / pd.Timedelta("1ms")


def test_rows_out_of_order_give_the_same_curves(tmp_path):
    frame = pd.DataFrame({"time": pd.date_range("2026", periods=600, freq="h"), "a": noise(600)})
    frame.loc[300:302, "a"] = 40
    ordered, shuffled = (
        page_data(oddspan.detect(rows, detector="zscore").to_html(tmp_path / "report.html"))
        for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    assert ordered["events"]
    assert shuffled == ordered


@pytest.mark.parametrize(
    ("times", "written"),
    [
        (pd.date_range("2026", periods=60, freq="MS"), "2026-11-01 "),
        (pd.date_range("2026", periods=60, freq="50ms"), "2026-01-01 00:00:00.500 "),
        (pd.date_range("2026", periods=60, freq="20us"), "2026-01-01 00:00:00.000200 "),
        (pd.date_range("2026-10-25", periods=60, freq="h", tz="Europe/Paris"), "2026-10-25 09:00 "),
        (pd.Index(1_700_000_000 + 60 * np.arange(60)), "2023-11-14 22:23:20 "),
        (pd.Index(1_700_000_040_000 + 60_000 * np.arange(60)), "2023-11-14 22:24 "),
        (pd.Index(1.7e9 + np.arange(60) / 10), "2023-11-14 22:13:21.000 "),
        (pd.Index(np.arange(60) / 4), "2.5 "),
    ],
)
def test_events_are_listed_in_the_datas_own_time(tmp_path, times, written):
    result = made_result(noise(60), [(10, 13, 0, 9)], times)
    path = result.to_html(tmp_path / "report.html")
    assert f"<td>{written}" in path.read_text(encoding="utf-8")
    data = page_data(path)
    start, end = data["events"][0]["span"]
    assert (points_of(data["curves"]["0"]).pipe(lambda y: y[y.index >= start][:end]) > 7).sum() == 3
    assert result.plot().axes[0].collections[0].get_paths()


def test_a_plot_keeps_spikes_and_names(tmp_path):
    values = noise(50_000, 4)
    values[12_344:12_347, 2] = np.nan, -40, np.nan
    result = made_result(values, [(100, 101, 0, 9)], names=AWKWARD_NAMES)
    had_pyplot = "matplotlib.pyplot" in sys.modules
    figure = result.plot(tmp_path / "plot.svg")
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot
    assert [lane.get_title("left") for lane in figure.axes] == [*AWKWARD_NAMES, "score"]
    assert np.nanmin(figure.axes[2].lines[0].get_ydata()) == -40
    assert figure.axes[0].lines[1].get_marker() == "."
    tags = {
        element.tag.split("}")[1] for element in ElementTree.parse(tmp_path / "plot.svg").iter()
    }
    assert not tags & {"script", "a"}


def test_a_plot_is_saved_as_its_suffix_says(tmp_path):
    result = made_result(noise(100))
    result.plot(tmp_path / "plot.PNG")
    assert (tmp_path / "plot.PNG").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(oddspan.InputError, match=r"must end in one of \.png, \.svg"):
        result.plot(tmp_path / "plot.doc")


def test_the_notebook_view_is_small_and_keeps_names_as_text():
    events = [(row, row + 2, 0, 9) for row in range(10, 500, 10)]
    view = made_result(noise(500), events, names=AWKWARD_NAMES[:1])._repr_html_()
    assert view.count(escape(AWKWARD_NAMES[0])) == 20
    assert "<script" not in view
    assert len(view) < 500_000
