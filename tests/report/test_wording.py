"""What a report says to people."""

import pytest
from markdown_it import MarkdownIt

from govern.output import gfm
from govern.output.report import wording
from govern.output.report.plots import COLOURS
from govern.report.comparison import Comparison
from govern.report.metrics import THROUGHPUT, TTFT
from govern.results.records import Pairing
from tests.report.lab import entry, figures


@pytest.mark.parametrize(
    ("metric", "delta", "verdict", "regression", "words"),
    [
        (THROUGHPUT, -5.3, "inconclusive", True, "5% worse, not confirmed"),
        (THROUGHPUT, -8.0, "worse", True, "8% worse"),
        (THROUGHPUT, 143.0, "inconclusive", False, "143% better, not confirmed"),
        (TTFT, -12.0, "better", False, "12% better"),
        (TTFT, 0.4, "inconclusive", False, "inconclusive"),
        (TTFT, 0.4, "same", False, "same"),
    ],
)
def test_a_metric_has_one_verdict(metric, delta, verdict, regression, words):
    assert wording.verdict(Comparison(1, 1, 1, 1, delta, None, verdict, regression), metric) == words


def test_a_trade_off_is_shown_as_one_and_the_page_names_what_ran(lab, tmp_path):
    lab.start().measure(rev="main", engine="vllm", engine_version="0.20.1")
    lab.retune(4)
    traded = figures(4) | {"tput_per_gpu": figures(4)["tput_per_gpu"] * 2.43, "median_ttft": 1.0}
    lab.measure(4, metrics=lambda conc, scale: traded, engine="vllm", engine_version="0.20.1")
    text = lab.govern("report").stdout
    assert "c4: a trade-off, with better throughput and worse time to first token" in text
    assert "900% worse, not confirmed" in text

    lab.govern("report", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Model: org/m. Engine: vllm 0.20.1." in page
    assert "An arrow leads from base" in page
    assert "one point, from base to head" in page
    # In each of two plots: the legend's dot, and for the trade-off the point's own.
    assert (page.count('stroke="var(--mixed)"'), page.count('stroke="var(--worse)"')) == (4, 2)
    assert COLOURS["mixed"] in page


def test_a_short_cpu_curve_without_a_preset_has_no_warning_and_no_gpu(lab):
    lab.start(entry(concs=(1, 2), runner="cpu")).measure(hardware="Xeon")
    text = lab.govern("report", "--all").stdout + lab.govern("results", "list").stdout
    assert "tput/device" in text
    assert ("GPU" in text, "fewer than" in text) == (False, False)


def test_a_run_made_for_base_is_listed_as_a_baseline(lab):
    lab.start().retune(2)
    lab.measure(2, rev="main", pairing=Pairing(id="p", side="base"))
    text = lab.govern("results", "list").stdout
    assert ("baseline" in text, "outdated" in text) == (True, False)
    assert [run["state"] for run in lab.json("results", "list")["results"]] == ["outdated"]


@pytest.mark.parametrize(
    ("line", "rendered"),
    [
        ("Set `a_b` to `<i>*` (c4).", "Set <code>a_b</code> to <code>&lt;i&gt;*</code> (c4)."),
        ("(https://e.org/a_/1#x).", '(<a href="https://e.org/a_/1#x">https://e.org/a_/1#x</a>).'),
        ("See [*it*](https://e.org/1) <b>", 'See <a href="https://e.org/1">*it*</a> &lt;b&gt;'),
        ("1) one ` tick", "1) one ` tick"),
    ],
)
def test_code_and_links_in_a_description_render(line, rendered):
    assert MarkdownIt("commonmark").render(gfm.prose(line)) == f"<p>{rendered}</p>\n"
