import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from govern.images import git_mirror
from govern.images.catalog import Upstream
from govern.images.git_mirror import Mirror
from govern.images.history import UpstreamHistory, read_log
from govern.support.errors import GovernError
from tests.support import git


@pytest.fixture
def mirror(repo, tmp_path):
    repo.write("file", "text")
    repo.commit("Start (#1)")
    return lambda url=repo.path, **more: Mirror(
        Upstream("engine", str(url), **more), tmp_path / "cache", 1, print
    )


def test_a_mirror_holds_commits_alone_and_follows_a_rewrite(mirror, repo):
    repo.commit("Dropped (#2)")
    assert mirror().refresh().pull_request(2).subject == "Dropped (#2)"
    kinds = git(mirror().path, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype)")
    assert kinds.split() == ["commit", "commit"]
    repo.git("commit", "-q", "--amend", "--allow-empty", "-m", "Kept (#3)")
    history = mirror().refresh()
    assert [commit.number for commit in history.commits] == [1, 3]


def test_a_hooks_variables_never_reach_the_mirror(mirror, repo, tmp_path, monkeypatch):
    git(tmp_path, "init", "-q", "governed")
    own = tmp_path / "governed" / ".git"
    before = {path: path.read_bytes() for path in own.rglob("*") if path.is_file()}
    monkeypatch.setenv("GIT_DIR", str(own))
    monkeypatch.setenv("GIT_WORK_TREE", str(own.parent))
    monkeypatch.setenv("GIT_INDEX_FILE", str(own / "index.lock"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(own / "objects"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'transfer.hideRefs'='refs/heads'")
    assert mirror().refresh().tip.number == 1
    assert {path: path.read_bytes() for path in own.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("victim", ["HEAD", "objects/pack/*.pack", "config"])
def test_a_damaged_mirror_is_rebuilt(mirror, repo, victim):
    mirror().refresh()
    (path,) = mirror().path.glob(victim)
    path.unlink()
    path.write_text("[garbage")
    repo.commit("Next (#2)")
    assert mirror().refresh().tip.number == 2


def test_commands_can_share_a_new_mirror(mirror):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: mirror().refresh().tip.number, range(3))) == [1, 1, 1]


def test_the_branch_is_the_default_one_unless_set(mirror, repo, tmp_path):
    repo.git("switch", "-q", "-c", "develop")
    repo.commit("Next (#2)")
    git(tmp_path, "clone", "-q", "--bare", repo.path, "bare.git")
    assert mirror(tmp_path / "bare.git").refresh().branch == "develop"
    assert mirror().refresh().branch == "main"
    assert mirror(branch="develop").refresh().tip.number == 2
    with pytest.raises(GovernError, match="has no branch trunk"):
        mirror(branch="trunk").refresh()


def test_a_bundle_is_a_source_and_a_shallow_clone_is_not(mirror, repo, tmp_path):
    repo.commit("Next (#2)")
    repo.git("bundle", "create", tmp_path / "all.bundle", "main")
    assert mirror(tmp_path / "all.bundle").refresh().tip.number == 2
    git(tmp_path, "clone", "-q", "--depth=1", repo.path.as_uri(), "shallow")
    with pytest.raises(GovernError, match="not shallow"):
        mirror(tmp_path / "shallow").refresh()


@pytest.mark.parametrize("url", ["--upload-pack=touch {mark}", "ext::touch {mark}", "{mark}"])
def test_a_url_is_never_an_option_or_a_command(mirror, tmp_path, url):
    with pytest.raises(GovernError, match="cannot fetch"):
        mirror(url.format(mark=tmp_path / "mark")).refresh()
    assert not (tmp_path / "mark").exists()


def test_a_secret_in_the_url_is_neither_shown_nor_stored(mirror, serve, capsys):
    server = serve(lambda request: (404, {}, b""))
    failing = mirror(f"http://dev:s3cret-pw@{server.host}/engine.git")
    with pytest.raises(GovernError, match=f"cannot fetch http://{server.host}/engine.git") as error:
        failing.refresh()
    stored = "".join(path.read_text() for path in failing.path.rglob("*") if path.is_file())
    assert "s3cret" not in str(error.value) + capsys.readouterr().out + stored


def test_a_subject_in_another_encoding_is_read(mirror, repo):
    repo.commit(os.fsdecode(b"Caf\xe9 (#2)"))
    assert mirror().refresh().tip.number == 2


def test_an_ambiguous_short_hash_is_refused():
    one, other = "abcdef10" + "0" * 32, "abcdef11" + "0" * 32
    history = UpstreamHistory(
        read_log(f"{one} 1 \nOne\n\0{other} 2 {one}\nOther\n\0".encode()), "main", other, {}
    )
    assert history.commit("abcdef11").subject == "Other"
    with pytest.raises(GovernError, match="several commits"):
        history.commit("abcdef1")


def test_a_hooks_variables_are_put_back(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_COMMON_DIR", str(tmp_path / "elsewhere"))
    assert mirror().refresh().tip.number == 1
    assert os.environ["GIT_COMMON_DIR"] == str(tmp_path / "elsewhere")


def test_a_fetched_url_is_not_stored(mirror, repo):
    mirror().refresh()
    files = [path for path in mirror().path.rglob("*") if path.is_file()]
    assert not any(bytes(repo.path) in path.read_bytes() for path in files)


def test_only_a_slow_fetch_reports_progress(mirror, repo, capsys, monkeypatch):
    monkeypatch.setattr(git_mirror, "PROGRESS_INTERVAL", 3600)
    mirror().refresh()
    assert capsys.readouterr().out == f"mirroring the commits of {repo.path}\n"
    monkeypatch.setattr(git_mirror, "PROGRESS_INTERVAL", 0)
    repo.commit("Next (#2)")
    mirror().refresh()
    assert f"fetching {repo.path}: receiving objects, 1 of 1\n" in capsys.readouterr().out


def test_a_fetch_that_hangs_is_stopped(serve, tmp_path, monkeypatch):
    finished = threading.Event()

    def hang(request):
        finished.wait(30)
        return 404, {}, b""

    monkeypatch.setattr(git_mirror, "LONGEST_FETCH", 0.5)
    upstream = Upstream("engine", f"http://{serve(hang).host}/engine.git")
    with pytest.raises(GovernError, match=r"did not finish within 0\.5 s"):
        Mirror(upstream, tmp_path / "cache", 20, print).refresh()
    finished.set()


def test_a_branch_name_in_another_encoding_is_fetched(mirror, repo):
    repo.git("branch", os.fsdecode(b"caf\xe9"))
    assert mirror().refresh().tip.number == 1
