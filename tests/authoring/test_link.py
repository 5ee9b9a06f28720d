import pytest

from tests.authoring.samples import HISTORY, LOG, PULL, bump, change, entries, entry, findings


@pytest.mark.parametrize("old", ["XXX", f"{PULL}XXX", "'TBD'", "", f"{PULL}6", f"{PULL}7/changes"])
def test_link_touches_only_the_link(bench, old):
    change(bench, "alpha", f"{old}  # later".lstrip())
    assert bench.govern("changelog", "link", 7).returncode == 0
    written = entry("alpha", "Tune alpha.", f"{PULL}7{'  ' if old else ' '}# later")
    assert bench.read(LOG) == f"{HISTORY}\n{written}"
    assert findings(bench, "--stage", "merge", "--pr", 7) == []


@pytest.mark.parametrize("committed", [True, False])
def test_link_names_the_waiver(bench, committed):
    bump(bench, "alpha")
    bench.append(LOG, "\n" + entry("alpha", "See docs/waiver/XXX.md."))
    bench.write("docs/waiver/XXX.md", "Text")
    bench.write("docs/waiver/XXX_zh.md", "文本")
    if committed:
        bench.commit()
    bench.govern("changelog", "link", "#7")
    assert sorted(path.name for path in (bench.path / "docs/waiver").iterdir()) == ["7.md", "7_zh.md"]
    assert ("docs/waiver/7.md" in bench.git("ls-files")) == committed
    assert entries(bench)[-1]["description"] == ["See docs/waiver/7.md."]
    assert bench.govern("changelog", "link", 7).stdout == "already linked\n"


def test_link_overwrites_no_waiver(bench):
    change(bench, "alpha")
    bench.write("docs/waiver/XXX.md", "New")
    bench.write("docs/waiver/7.md", "Old")
    assert bench.govern("changelog", "link", 7).returncode == 2
    assert (bench.read("docs/waiver/7.md"), entries(bench)[-1]["pr-link"]) == ("Old", "XXX")


def test_a_stacked_branch_keeps_the_link_of_the_one_below(bench):
    change(bench, "alpha", 6)
    change(bench, "beta")
    for _ in range(2):
        bench.govern("changelog", "link", 7)
        assert [found["pr-link"] for found in entries(bench)[2:]] == [f"{PULL}6", f"{PULL}7"]


def test_the_first_link_needs_a_url(bench):
    bench.write(LOG, "[]\n")
    bench.commit()
    bench.git("branch", "-f", "main")
    bench.write(LOG, entry("alpha"))
    assert "URL" in bench.govern("changelog", "link", 7).stderr
    bench.govern("changelog", "link", f"{PULL}7")
    assert bench.read(LOG) == entry("alpha", link=7)


@pytest.mark.parametrize(("argument", "cause"), [("7", "no new entry"), ("0", "not a pull request")])
def test_link_says_why_it_cannot(bench, argument, cause):
    done = bench.govern("changelog", "link", argument)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_corrected_number_takes_the_waiver_along(bench):
    bump(bench, "alpha")
    bench.append(LOG, "\n" + entry("alpha", "See docs/waiver/XXX.md."))
    assert findings(bench) == []
    bench.write("docs/waiver/XXX.md", "Text")
    for number in (7, 8):
        bench.govern("changelog", "link", number)
        bench.commit()
    assert [path.name for path in (bench.path / "docs/waiver").iterdir()] == ["8.md"]
    assert entries(bench)[-1]["description"] == ["See docs/waiver/8.md."]
