import marshal
import subprocess
import sys

import pytest

from govern.shell.facts import read_script
from govern.shell.reach import globbed, reach

ENTRY = "bench/single/run.sh"
OTHERS = [
    "bench/lib.sh",
    "bench/single/README.md",
    "bench/single/helper.sh",
    "bench/single/other_model.sh",
    "bench/single/tune.py",
    "bench/single/überprüfen.sh",
    "bench/single/patches/a.patch",
    "bench/single/patches/b.patch",
    "bench/single/patches/README.md",
    "bench/templates/chat.jinja",
]


class Files:
    def __init__(self, texts, links=None):
        self.texts, self.links = texts, links or {}

    def resolve(self, path):
        path = self.links.get(path, path)
        return path if path in self.texts else None

    def under(self, folder):
        return sorted(path for path in self.texts if path.startswith(f"{folder}/"))

    def has_folder(self, folder):
        return bool(self.under(folder))

    def glob(self, pattern):
        return globbed(pattern, self.under)

    def has_name(self, name):
        return any(name in path.split("/") for path in [*self.texts, *self.links])

    def script(self, path):
        return marshal.loads(marshal.dumps(read_script(self.texts[path].encode())))

    def is_shared(self, path):
        return path.endswith("lib.sh")


def reached(text, root=""):
    prefix = f"{root}/" if root else ""
    files = Files({prefix + path: "" for path in OTHERS} | {prefix + ENTRY: text})
    entry, *others = reach(files, prefix + ENTRY, root).files
    assert entry == prefix + ENTRY
    return [path.rpartition("/")[2] for path in others]


@pytest.mark.parametrize("root", ["", "inferencex-e2e"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('source "$(dirname "$0")/helper.sh"', ["helper.sh"]),
        (". `dirname $0`/helper.sh", ["helper.sh"]),
        ('bash "${BASH_SOURCE[0]%/*}/überprüfen.sh"', ["überprüfen.sh"]),
        (
            'D="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"\nx --t "$D/templates/chat.jinja"',
            ["chat.jinja"],
        ),
        ('D=$(dirname "$(readlink -f "$0")")\nF=tune.py\npython3 "${D}/$F"', ["tune.py"]),
        ("python3 /workspace/bench/single/tune.py", ["tune.py"]),
        ("python3 -m bench.single.tune", ["tune.py"]),
        ("serve --template=$GITHUB_WORKSPACE/bench/templates/chat.jinja", ["chat.jinja"]),
        ('cd "$GITHUB_WORKSPACE/bench/templates"\nserve ./chat.jinja', ["chat.jinja"]),
        ('CMD="bash $SET_BY_CALLER/helper.sh --fast"\neval "$CMD"', ["helper.sh"]),
        ("docker run -v $PWD/bench/templates/chat.jinja:/etc/chat.jinja:ro image", ["chat.jinja"]),
        ('patch -p1 < "$(dirname "$0")/patches/b.patch"', ["b.patch"]),
        ('P="$(dirname "$0")/patches"\ngit apply "$P/b.patch"', ["b.patch"]),
        ('for p in "$(dirname "$0")"/patches/*.patch; do git apply "$p"; done', ["a.patch", "b.patch"]),
        ('cp -r "$(dirname "$0")/patches" /tmp', ["a.patch", "b.patch"]),
        ("python3 bench/single/tune.py\nbash bench/single/helper.sh", ["tune.py", "helper.sh"]),
        ("sbatch <<EOF\nbash /workspace/bench/single/helper.sh\nEOF\n", ["helper.sh"]),
    ],
)
def test_what_a_script_runs_or_reads_is_reached(text, expected, root):
    assert reached(text, root) == expected


@pytest.mark.parametrize(
    "text",
    [
        "# see other_model.sh",
        'echo "copied from other_model.sh" >&2',
        "cat <<EOF\nUsage: like other_model.sh\nEOF\n",
        '[[ -f "$(dirname "$0")/helper.sh" ]]',
        'cat "$(dirname "$0")/README.md"',
        "python3 -c 'print(\"no such key in helper.sh\")'",
        "generate > helper.sh",
        "bash /tmp/helper.sh",
        "curl https://example.com/helper.sh",
        'cd "$(dirname "$0")/patches"',
        'export PYTHONPATH="$(dirname "$0")"',
        'cp "$LOGS"/*.sh out',
    ],
)
def test_what_it_only_mentions_is_not(text):
    assert reached(text) == []


def test_shared_files_are_recorded_and_not_followed_and_cycles_end():
    files = Files(
        {"a.sh": "source lib.sh; bash b.sh", "b.sh": "bash a.sh", "lib.sh": "bash c.sh", "c.sh": ""}
    )
    assert reach(files, "a.sh", "") == (("a.sh", "b.sh"), ("lib.sh",))


def test_a_shared_script_in_a_helper_folder_is_followed_within_that_folder():
    texts = {
        "multi/run.sh": "bash multi/utils/submit_lib.sh",
        "multi/utils/submit_lib.sh": 'bash "$(dirname "$0")/server.sh"; bash tools/collect.sh',
        "multi/utils/server.sh": "",
        "tools/collect.sh": "",
    }
    found = reach(Files(texts), "multi/run.sh", "")
    assert found == (("multi/run.sh", "multi/utils/server.sh"), ("multi/utils/submit_lib.sh",))


def test_a_symlinked_script_finds_helpers_beside_its_link():
    texts = {"real/run.sh": 'bash "$(dirname "$0")/helper.sh"', "real/helper.sh": "", "link/helper.sh": ""}
    files = Files(texts, {"link/run.sh": "real/run.sh"})
    assert reach(files, "link/run.sh", "").files == ("real/run.sh", "link/helper.sh")


IF = """ENGINE="${ENGINE:-sglang}"
if [[ "$ENGINE" == "vllm" ]]; then source "$WS/vllm.sh"
elif [ "$ENGINE" = atom ]; then source "$WS/atom.sh"
else source "$WS/sglang.sh"; fi"""
CASE = 'case "$ENGINE" in vllm|x) . $WS/vllm.sh;; at*) . $WS/atom.sh;; *) . $WS/sglang.sh;; esac'


def servers(dispatch, env, submit='export ENGINE="${FRAMEWORK:-sglang}"'):
    texts = {
        "multi/run.sh": 'cd "$GITHUB_WORKSPACE/multi/utils"\nJOB=$(bash ./submit.sh)',
        "multi/utils/submit.sh": f'{submit}\nsbatch "$(dirname "$0")/job.slurm"',
        "multi/utils/job.slurm": dispatch,
    } | {f"multi/utils/{name}.sh": "" for name in ("atom", "sglang", "vllm")}
    found = reach(Files(texts), "multi/run.sh", "", env).files
    assert found[:3] == tuple(texts)[:3]
    return sorted(path.removeprefix("multi/utils/").removesuffix(".sh") for path in found[3:])


@pytest.mark.parametrize("dispatch", [IF, CASE, 'source "$(dirname "$0")/$ENGINE.sh"'])
@pytest.mark.parametrize("framework", ["vllm", "atom", "sglang"])
def test_another_frameworks_branch_is_not_followed(dispatch, framework):
    assert servers(dispatch, {"FRAMEWORK": framework}) == [framework]


@pytest.mark.parametrize(
    "submit",
    [
        "ENGINE=$(pick)",
        "ENGINE=$FRAMEWORK\nif fast; then ENGINE=atom; fi",
        "if fast; then ENGINE=$FRAMEWORK; fi",
        "ENGINE=$FRAMEWORK\nread -r ENGINE",
    ],
)
def test_every_branch_is_followed_where_the_variable_is_in_doubt(submit):
    assert servers(IF, {"FRAMEWORK": "vllm"}, submit) == ["atom", "sglang", "vllm"]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("$ENGINE == vllm || $FAST == 1", ["atom", "vllm"]),
        ("$ENGINE == vllm && $FAST == 1", ["atom"]),
        ("$ENGINE == sglang && $FAST == 1", ["atom", "vllm"]),
        ("$ENGINE == vllm || $ENGINE == trt", ["atom"]),
        ("$ENGINE != vllm", ["vllm"]),
        ("! $ENGINE == vllm", ["atom", "vllm"]),
    ],
)
def test_compound_tests_rule_out_only_what_they_must(test, expected):
    assert (
        servers(f"if [[ {test} ]]; then . vllm.sh; else . atom.sh; fi", {"FRAMEWORK": "sglang"}) == expected
    )


def test_the_hooks_import_leaves_the_parser_out():
    code = "import sys, govern.shell.reach; print({'tree_sitter', 'dataclasses'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
