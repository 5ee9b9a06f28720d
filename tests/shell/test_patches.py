# ruff: noqa: E501
import pytest
from hypothesis import given
from hypothesis import strategies as st

from govern.shell.patches import read_diff_patches, read_patches, read_python_patches

SITE = "/usr/local/lib/python3.12/dist-packages"
FIND = "$(python3 -c 'import os, vllm; print(os.path.dirname(vllm.__file__))')"
REWRITE = """import importlib.util, pathlib
def edit(path):
    path.write_text(path.read_text().replace("a", "b"))
edit(pathlib.Path(importlib.util.find_spec("vllm").origin).parent / "envs.py")
"""
SED = "edits installed vllm in place with sed"


def patches(text):
    return read_patches(text.encode())


@pytest.mark.parametrize(
    ("text", "line", "what"),
    [
        (f"sed -i 's/a/b/' {SITE}/vllm/envs.py", 1, SED),
        (f'ROOT="{FIND}"\nF=$ROOT/envs.py\nsudo sed -E -i.bak "s/a/b/" "$F"', 3, SED),
        (f"cd {SITE}/vllm\nsed --in-place 1d envs.py", 2, SED),
        (f'fix() {{\n  local f=$1\n  sed -i 1d "$f"\n}}\nfix {SITE}/vllm/envs.py', 3, SED),
        (f'where() {{ echo "{FIND}"; }}\nwhere\nsed -i 1d "$(where)/envs.py"', 3, SED),
        (f"find {SITE}/vllm -name '*.py' -exec sed -i 1d {{}} +", 1, SED),
        (f"grep -rl old {SITE}/vllm | xargs sed -i s/old/new/", 1, SED),
        ('sed -i 1d "$VLLM_DIR/v1/core.py"', 1, SED),
        (f"srun --mpi=pmix \\\n  bash -lc '\n  set -e\n  sed -i 1d {SITE}/vllm/envs.py\n'", 4, SED),
        (f'CMD="sed -i 1d {SITE}/vllm/envs.py"\neval "$CMD"', 2, SED),
        (f"docker exec engine sed -i 1d {SITE}/vllm/envs.py", 1, SED),
        ("perl -pi -e 's/a/b/' /sgl-workspace/sglang/python/sglang/srt/router.py", 1, "edits installed sglang in place with perl"),
        (f"patch -p1 -d {SITE} < fix.diff", 1, "applies a patch with patch"),
        ("curl -L $URL | patch -p1 -d /app/ATOM", 1, "patches atom with patch"),
        ("git -C /sgl-workspace/sglang apply fix.diff", 1, "patches sglang with git apply"),
        ("git apply <<'EOF'\n+++ b/vllm/envs.py\nEOF\n", 1, "patches vllm with git apply"),
        ("cd /sgl-workspace/sglang\ngit fetch origin pull/1/head\ngit checkout FETCH_HEAD", 3, "moves installed sglang to other code with git checkout"),
        (f'cp fixed.py "{FIND}/envs.py"', 1, "writes into installed vllm with cp"),
        (f"cp -r overlay/vllm {SITE}/", 1, "writes into installed vllm with cp"),
        (f"cat <<EOF >> {SITE}/vllm/envs.py\nX = 1\nEOF\n", 1, "writes into installed vllm with cat"),
        (f"true && echo 'X = 1' | tee -a {SITE}/vllm/envs.py", 1, "writes into installed vllm with tee"),
        (f"curl -o {SITE}/aiter/ops.py $URL", 1, "writes into installed aiter with curl"),
        ("L=$(pip show vllm | awk '/Location/ {print $2}')\nmv a.py $L/vllm/a.py", 2, "writes into installed vllm with mv"),
        (f"python3 - <<'PY'\n{REWRITE}PY\n", 1, "rewrites installed vllm from Python"),
        (f"python3 - {SITE}/vllm/envs.py <<'PY'\nimport sys\nopen(sys.argv[1], 'a').write('x')\nPY\n", 1, "rewrites installed vllm from Python"),
        ("python3 -c 'import vllm.envs as e; e.check = None; serve()'", 1, "monkey-patches vllm from Python"),
        ("python3 /configs/patch_vllm_scheduler.py", 1, "patches vllm with patch_vllm_scheduler.py"),
        ("cat > $D/sitecustomize.py <<EOF\nimport vllm\nEOF\n", 1, "monkey-patches Python at start-up through sitecustomize.py"),
        (f"docker run -v $PWD/a.py:{SITE}/vllm/a.py:ro image", 1, "mounts other files over installed vllm"),
        ("pip install git+https://github.com/someone/vllm.git@fix", 1, "installs another build of vllm"),
        ("uv pip install 'sglang @ https://example.com/sglang-1-py3-none-any.whl'", 1, "installs another build of sglang"),
        ('python3 -m pip install --force-reinstall "$VLLM_WHEEL"', 1, "installs another build of vllm"),
        ("pip install vllm --extra-index-url https://example.com/nightly", 1, "installs another build of vllm"),
        ("git clone https://github.com/someone/vllm /tmp/src\ncd /tmp/src\npip install -e .", 3, "installs another build of vllm"),
        ("git clone https://github.com/someone/vllm /tmp/src\nexport PYTHONPATH=/tmp/src", 2, "puts a clone of vllm on PYTHONPATH"),
        (f"rm {SITE}/vllm/envs.py", 1, "writes into installed vllm with rm"),
        (f"dd if=a.py of={SITE}/vllm/envs.py", 1, "writes into installed vllm with dd"),
        (f'EDIT=(sed -i 1d)\nEDIT+=({SITE}/vllm/envs.py)\n"${{EDIT[@]}}"', 3, SED),
        (f"unused() {{ sed -i 1d {SITE}/vllm/envs.py; }}", 1, SED),
        ("pip install vllm==0.11.0+fix", 1, "installs another build of vllm"),
        ('cp a.py "$SITE/vllm/layers/router/a.py"', 1, "writes into installed vllm with cp"),
        ("cp a.py /src/sglang/python/sglang/srt/a.py", 1, "writes into installed sglang with cp"),
        ("cd /app/vllm && gh pr checkout 1", 1, "moves installed vllm to other code with git checkout"),
        (f"python3 -c 'import fileinput; fileinput.input(\"{SITE}/vllm/a.py\", inplace=True)'", 1, "rewrites installed vllm from Python"),
    ],
)  # fmt: skip
def test_an_engine_patch_is_found_at_its_line(text, line, what):
    assert [(patch["line"], patch["what"]) for patch in patches(text)] == [(line, what)]


@pytest.mark.parametrize(
    "text",
    [
        f"# sed -i 1d {SITE}/vllm/envs.py",
        'echo "do not git apply or pip install -e vllm/ here"',
        f"cat > notes.txt <<EOF\npatch -p1 -d {SITE} < a.diff\nEOF\n",
        f"export PYTHONPATH={SITE}:/sgl-workspace/aiter LD_LIBRARY_PATH={SITE}/vllm/lib",
        f"sed -n 1p {SITE}/vllm/envs.py; grep -q a {SITE}/vllm/envs.py; cp {SITE}/vllm/envs.py /tmp",
        f"sed -i 's|{SITE}/vllm|x|' config.yaml",
        "sed -i 1d recipes/vllm/model.yaml",
        "serve > /sgl-workspace/server.log; cp out.json /vllm-workspace/out.json",
        f"(cd {SITE}/vllm && ls)\nsed -i 1d envs.py",
        f"pushd {SITE}/vllm\npopd\ncp a.py b.py",
        f"sed -i 1d {SITE}/lm_eval/models/vllm_causallms.py",
        f"cp fixed.py {SITE}/vllm/benchmarks/serve.py",
        f"cp -r lm_eval {SITE}/",
        f"patch -p1 -d {SITE} < lm_eval_vllm.patch",
        f"python3 - <<'PY'\n{REWRITE.replace('vllm', 'lm_eval')}PY\n",
        "cat > $D/sitecustomize.py <<EOF\nimport lm_eval.models.vllm_causallms\nEOF\n",
        "cp lm_eval_sitecustomize.py $D/sitecustomize.py",
        "pip install 'lm-eval[vllm]' git+https://github.com/EleutherAI/lm-evaluation-harness.git",
        "pip install vllm-router==0.1 sglang-router -i https://example.com/simple",
        "pip install git+https://github.com/vllm-project/router.git git+https://github.com/vllm-project/guidellm",
        "pip install flashinfer-python==0.3 -r vllm/requirements.txt",
        "git clone https://github.com/sgl-project/sglang\ncd sglang/sgl-router\npip install .",
        'cd "$SRT_REPO_DIR"\ngit apply vllm-ports.patch\npip install -e .',
        "git clone https://github.com/someone/plots\ncd plots\ngit apply ../vllm-colours.patch",
        "git -C /sgl-workspace/sglang apply --check a.diff; command -v patch; apt-get install patch",
        'python3 -c \'import vllm; open("v.txt", "w").write(vllm.__file__)\'',
        'git -C "$SRT_DIR" apply a.patch; git -C "$EVAL_DIR" apply a.patch',
        "pip install --cache-dir /mnt/vllm/pip -e './client[vllm]' -e /vllm-workspace/plots",
        "python3 fix_vllm_config.py config.yaml",
        "serve > /sgl-workspace/sglang/server.out",
        "docker run -v /cache:/app/aiter/jit/build image",
        f"rm -rf {SITE}/aiter/jit/build /tmp/a.py",
    ],
)
def test_everything_else_is_silent(text):
    assert patches(text) == []


def identity(text):
    return [patch["identity"] for patch in patches(text)]


@pytest.mark.parametrize(
    "text",
    [
        f"sed -i 's/a/b/' {SITE}/vllm/envs.py\n",
        f"python3 - <<'PY'\n{REWRITE}PY\n",
        "cat > /tmp/x.diff <<'EOF'\n+++ b/vllm/envs.py\n+a/b\nEOF\npatch -p1 < /tmp/x.diff\n",
        "git clone https://github.com/x/vllm\ncd vllm\ngit checkout a/b\npip install .\n",
    ],
)
def test_a_patch_keeps_its_identity_when_moved_and_loses_it_when_edited(text):
    assert len(identity(text)) == 1
    assert identity(f"# why\n\nstart\napply() {{\n{text}}}\napply\n".replace("\n", "\r\n")) == identity(text)
    assert identity(text.replace("a/b", "a/c").replace('"b"', '"c"')) != identity(text)


def test_python_patchers_and_patch_files_count_unless_they_are_for_a_tool():
    assert [(p["line"], p["what"]) for p in read_python_patches(REWRITE.encode())] == [
        (3, "rewrites installed vllm")
    ]
    assert read_python_patches(REWRITE.replace("vllm", "swebench").encode()) == []
    assert read_diff_patches(b"+++ b/vllm/envs.py\n")[0]["what"] == "is a patch to vllm"
    assert read_diff_patches(b"+++ b/src/srtctl/backends/vllm.py\n") == []


@pytest.mark.slow
def test_runaway_scripts_are_read_quickly():
    doubling = "A=x\n" + 'A="$A$A"; B=("${B[@]}" "${B[@]}" x)\n' * 60
    calls = "".join(f"f{n}() {{ {'; '.join(f'f{n + 1} $1{k}' for k in range(9))}; }}\n" for n in range(9))
    chain = " && ".join(["true"] * 1500)
    text = f"{doubling}{calls}f0 a\n{chain} && sed -i 1d {SITE}/vllm/envs.py"
    assert [patch["what"] for patch in patches(text)] == ["is too long to rule out a patch"]
    assert [patch["what"] for patch in patches(text.replace("f0 a", ""))] == [SED]


WORDS = "sed -i git clone apply -C cd pip install python3 -c bash eval cp find -exec f() { } ( ) $( \" ' <<E E \n < > | && x= $x ${x:- \xff"


@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=14))
def test_a_patch_is_found_whatever_follows_it(words):
    assert patches(f"sed -i 1d {SITE}/vllm/envs.py\ntrue\n{' '.join(words)}")[0]["what"] == SED
