"""Masters that are linked, hidden or gone."""

import pytest

from govern import api
from tests.governed import MASTER, RECIPE


def test_a_linked_folder_holds_the_same_configs(governed):
    governed.git("mv", "configs", "elsewhere")
    (governed.path / "configs").symlink_to("elsewhere")
    assert (governed.events(), governed.verdicts()) == ([], [])


def test_a_master_that_links_out_of_the_repository_is_named(governed, tmp_path):
    (tmp_path / "outside.yaml").write_text("secret: {}\n")
    (governed.path / "configs/amd-master.yaml").symlink_to(tmp_path / "outside.yaml")
    (finding,) = governed.findings()
    assert (finding.path, "symlink" in finding.message) == ("configs/amd-master.yaml", True)
    assert governed.govern("points").returncode == 2


@pytest.mark.parametrize("path", [MASTER, RECIPE])
def test_what_editors_and_macos_leave_is_passed_over(governed, path):
    file = governed.path / path
    file.with_name(f"._{file.name}").write_bytes(b"\0\5\x16\7\xff")
    file.with_name(f".#{file.name}").symlink_to("someone@host.42")
    assert (governed.events(), governed.verdicts()) == ([], [])


def test_a_change_that_leaves_no_master_cannot_be_judged(governed):
    governed.git("mv", MASTER, MASTER.replace(".yaml", ".yml"))
    done = governed.govern("check")
    assert (done.returncode, "no master configs" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["absent", MASTER])
def test_a_directory_that_is_none_is_named(governed, name):
    with pytest.raises(api.GovernError, match="there is no folder"):
        api.points(governed.path / name)
