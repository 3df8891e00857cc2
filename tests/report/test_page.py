"""The HTML report, and how results show in a notebook."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import markova
from markova.data.reading import read_table

NAMES = "<script>alert(1)</script>", "$x^2$ & 상태"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append((self.lasttag, data))


def test_names_stay_text_and_nothing_is_loaded(two):
    frame = pd.DataFrame({"<b>y</b>": two, "kind": np.where(two > 2, "<i>", "low"), "<u>": np.sin(np.arange(400))})
    fit = markova.fit(frame, NAMES, transitions_on="<u>", errors=True)
    page = Page(markova.Report(fit, frame, title="</title><img src=x>").html)
    assert not {"script", "b", "i", "u", "img", "link"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert page.tags.count("svg") == 6
    drawn = {("text", f"state {name}") for name in NAMES} | {("text", "<b>y</b>"), ("td", "effect of <u>")}
    assert drawn <= set(page.texts)
    for subject in fit, fit.model, fit.uncertainty:
        shown = Page(subject._repr_html_())
        assert ("td", NAMES[0]) in shown.texts
        assert "script" not in shown.tags


def test_errors_are_shown_only_for_the_likelihood_that_was_fitted(two):
    plain, weighted = (markova.fit(two, 2, lengths=[200, 200], weights=weights) for weights in (None, [1, 9]))
    assert "without standard errors" not in markova.Report(plain, two, [200, 200]).html
    assert "the fit had labels, weights" in markova.Report(weighted, two, [200, 200]).html


def test_a_million_rows_make_a_small_page(gm):
    page = markova.Report(gm, gm.sample(1_000_000, seed=0).observations).html
    assert "1,000,000" in page
    assert len(page) < 1_000_000


def test_the_fitted_densities_are_each_states_share(two):
    fit = markova.fit(two, 2, lags=1)
    *states, total = markova.Report(fit, two).plot_densities().axes[0].lines
    assert_allclose([np.trapezoid(*line.get_data()[::-1]) for line in (*states, total)], [0.5, 0.5, 1], atol=0.02)


def test_a_family_with_no_distribution_still_gets_a_page(gm, two, tmp_path):
    report = markova.Report(gm.with_emissions(markova.Precomputed(2)), -np.square(two[:, None] - [0, 5]) / 2)
    report.save(tmp_path / "page.html")
    assert "residuals need a distribution" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(markova.InputError, match=r"ends in \.html"):
        report.save(tmp_path / "data.csv")


@pytest.mark.parametrize("source", ["frame", "index", "file"])
def test_rows_are_labelled_by_their_dates_oldest_first(gm, source, tmp_path):
    days = pd.date_range("2020-01-01", periods=50)
    x = pd.DataFrame({"y": np.sin(np.arange(50)), "date": days})[::-1]
    x.to_csv(tmp_path / "x.csv", index=False)
    given = {"frame": x, "index": x.set_index("date"), "file": read_table(str(tmp_path / "x.csv"))}[source]
    ticks = markova.Report(gm, given).plot_probabilities().axes[0].get_xticklabels()
    assert len(ticks) > 3
    assert all(pd.Timestamp(tick.get_text()) == days[tick.get_position()[0]] for tick in ticks)


def test_a_column_of_nothing_but_zeros_is_drawn():
    fit = markova.fit(np.zeros(30), 1, family="zero-inflated-gamma", smoothing=0)
    assert markova.Report(fit, np.zeros(30)).plot_densities().axes[0].get_ylim() == (0, 1)
