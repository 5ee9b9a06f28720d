import csv
import io
import json
import os
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image, ImageColor
from playwright.sync_api import sync_playwright

from govern.output import gfm
from govern.output.report.plots import COLOURS
from govern.support.words import one_line
from tests.report.lab import CONCS, RECIPE, Lab, entry, recipe
from tests.support import needs

KEY = "=1+1|<img src=x onerror=alert(1)>&amp;[a](b)`c`"
DESCRIPTION = "=HYPERLINK(1) | <script>document.title='run'</script> **bold** <!-- \\| _x_ ~~y~~"
VALUE = "@SUM(1)|</code><b>x</b>"
PREFIX = "=m</title></svg><i>|"
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """A change with markup wherever users write text. Concurrency 4 regresses."""
    lab = Lab.create(tmp_path_factory.mktemp("formats") / "repo").start(
        entry(KEY, **{"model-prefix": PREFIX})
    )
    lab.measure(rev="main", scales=[0.99, 1, 1.01])
    lab.write(RECIPE, recipe({4: {"chat-template": VALUE}}))
    lab.write(
        "perf-changelog.yaml", f"- {json.dumps({'config-keys': [KEY], 'description': [DESCRIPTION]})}\n"
    )
    lab.measure(4, scales=[0.79, 0.8, 0.81])
    return lab


@pytest.fixture(scope="module")
def browser():
    program = needs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.slow
def test_a_browser_shows_both_plots_keeps_markup_as_text_and_loads_nothing(marked_up, browser, tmp_path):
    file = tmp_path / "report.html"
    assert marked_up.govern("report", "-o", file).returncode == 0
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(file.as_uri())
    page.get_by_text("What the changelog says").click()

    shown = page.inner_text("body")
    assert [text for text in (KEY, DESCRIPTION, VALUE, PREFIX) if text not in shown] == []
    assert page.locator("script, img, i, code b").count() == 0
    assert (requests, complaints) == ([file.as_uri()], [])
    assert page.locator("td.regression").count() == 4
    plots = page.locator("svg").all()
    assert len(plots) == 2
    for plot in plots:
        assert plot.bounding_box()["height"] > 250
        assert {f"c{conc}" for conc in CONCS} <= set(plot.locator("text").all_text_contents())
    assert page.locator(".scroll").evaluate("table => table.scrollWidth <= table.clientWidth")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_markdown_gives_changes_then_results_and_keeps_markup_as_text(marked_up):
    tokens = GITHUB.parse(marked_up.govern("report", "--format", "markdown").stdout)
    inline = [token.children for token in tokens if token.type == "inline"]
    texts = ["".join(child.content for child in children if child.type == "text") for children in inline]
    assert texts.index("Changes") < texts.index(DESCRIPTION) < texts.index("Results")
    unmentioned = VALUE.replace("@", "@\N{WORD JOINER}")
    assert {f"Configs: {KEY}", f"chat-template unset → {unmentioned}"} <= set(texts)
    markup = {child.content or child.tag for children in inline for child in children if child.type != "text"}
    assert markup - {""} == {"<br>", "strong"}
    assert sum(token.type == "td_open" for token in tokens) == 2 + 7 * len(CONCS)


@given(st.text(st.sampled_from([*"\\`*_[]()<>&|~#!-+=1.:$ \n\x1ba"]), min_size=1))
def test_any_text_stays_text_in_a_markdown_cell_and_bullet(text):
    expected = one_line(text).strip().replace(" -> ", " → ")
    for source in (f"| a |\n| - |\n| {gfm.text(text)} |\n", f"- {gfm.text(text)}\n"):
        inline = [token for token in GITHUB.parse(source) if token.type == "inline"]
        children = inline[-1].children if inline else []
        assert [(child.type, child.content) for child in children] == [("text", expected)] * bool(expected)


def test_no_csv_cell_is_a_formula_and_negative_figures_stay_numbers(marked_up):
    rows = list(csv.DictReader(io.StringIO(marked_up.govern("report", "--format", "csv").stdout)))
    assert [row["config"] for row in rows] == [f"'{KEY}"] * len(CONCS)
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "@"))]
    assert (float(rows[2]["tput_per_gpu_delta_pct"]), rows[2]["tput_per_gpu_verdict"]) == (-20, "worse")


@pytest.mark.slow
def test_plots_are_saved_inside_their_folder_as_png_and_svg(marked_up, tmp_path):
    for kind in ("png", "svg"):
        assert marked_up.govern("report", "--plots", tmp_path, "--plot-format", kind).returncode == 0
    assert sorted(path.name.rpartition("-")[2] for path in tmp_path.iterdir()) == [
        "e2el.png",
        "e2el.svg",
        "interactivity.png",
        "interactivity.svg",
    ]
    for path in tmp_path.glob("*.svg"):
        texts = [node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]
        assert (texts[0].startswith(PREFIX), "c32" in texts) == (True, True)
    for path in tmp_path.glob("*.png"):
        with Image.open(path) as image:
            under_legend = image.convert("RGB").crop((0, 140, *image.size))
        colours = {colour for _, colour in under_legend.getcolors(2**24)}
        assert {ImageColor.getrgb(COLOURS[ink]) for ink in ("base", "head", "worse")} <= colours


@pytest.mark.slow
def test_a_png_has_its_text_on_a_host_with_no_fonts(marked_up, tmp_path):
    fontconfig = tmp_path / "fonts.conf"
    fontconfig.write_text(f"<fontconfig><dir>{tmp_path}</dir></fontconfig>")
    done = marked_up.govern("report", "--plots", tmp_path, env={"FONTCONFIG_FILE": str(fontconfig)})
    assert done.returncode == 0, done.stderr
    with Image.open(next(tmp_path.glob("*.png"))) as image:
        title = image.convert("RGB").crop((0, 0, image.width, 56))
    assert ImageColor.getrgb(COLOURS["text"]) in {colour for _, colour in title.getcolors(2**24)}


def test_an_output_that_is_no_regular_file_is_left_as_it_is(marked_up, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    done = marked_up.govern("report", "-o", pipe)
    assert (done.returncode, "not a regular file" in done.stderr, pipe.is_fifo()) == (2, True, True)
