import os

from govern.changes.project import Project
from govern.sweep.workspace import export
from tests.support import Repo


def test_the_copy_holds_what_a_script_needs_as_git_would_store_it(repo, tmp_path):
    client = Repo.create(repo.path / "utils/client")
    client.write("load.py", "print()\n")
    client.commit()
    repo.git("config", "core.autocrlf", "true")
    repo.write("kept.sh", "echo kept\r\n")
    (repo.path / "kept.sh").chmod(0o755)
    (repo.path / "link.sh").symlink_to("kept.sh")
    for name in ("gone.txt", "perf-results/a.json"):
        repo.write(name, "{}")
    repo.write(".gitignore", "*.log\n")
    repo.commit()
    (repo.path / "gone.txt").unlink()
    repo.write("new folder/new.sh", "echo new\r\n")
    repo.write("engine.log", "")
    index = (repo.path / ".git/index").read_bytes()

    copy = tmp_path / "copy"
    with Project(repo.path) as project:
        export(project.at().tree, copy, without="perf-results")
    files = {str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_file()}
    assert files == {".gitignore", "kept.sh", "link.sh", "new folder/new.sh", "utils/client/load.py"}
    assert (copy / "link.sh").is_symlink() and os.access(copy / "kept.sh", os.X_OK)
    assert (copy / "kept.sh").read_bytes() + (
        copy / "new folder/new.sh"
    ).read_bytes() == b"echo kept\necho new\n"
    assert (repo.path / ".git/index").read_bytes() == index
