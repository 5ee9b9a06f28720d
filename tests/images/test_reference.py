import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from govern.model.reference import parse, same_image

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("ubuntu", ("docker.io", "library/ubuntu", None, None)),
        ("vllm/vllm-openai:v0.27.1", ("docker.io", "vllm/vllm-openai", "v0.27.1", None)),
        (
            "nvcr.io#nvidia/tensorrt-llm/release:1.3.0rc24",
            ("nvcr.io", "nvidia/tensorrt-llm/release", "1.3.0rc24", None),
        ),
        ("docker://GHCR.io#a/b:T", ("ghcr.io", "a/b", "T", None)),
        (f"a/b:t@{DIGEST}", ("docker.io", "a/b", "t", DIGEST)),
        (f"a/b@{DIGEST}", ("docker.io", "a/b", None, DIGEST)),
        (f"registry-1.docker.io#a/b:{DIGEST}", ("docker.io", "a/b", None, DIGEST)),
        ("localhost:5000/a:t", ("localhost:5000", "a", "t", None)),
        ("localhost:5000", ("docker.io", "library/localhost", "5000", None)),
        ("[::1]:5000/a", ("[::1]:5000", "a", None, None)),
    ],
)
def test_each_spelling_gives_its_parts_and_is_kept(text, parts):
    image = parse(text)
    assert (image.registry, image.repository, image.tag, image.digest) == parts
    assert str(image) == text


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            "TBD",
            "/scratch/x.sqsh",
            "images/x.sqsh",
            "pypi:vllm==0.26.0",
            "a/b:",
            "a/b:t\n",
            "a/b@sha256:abc",
        ),
        *("https://ghcr.io/a", "dev:pw@ghcr.io/a", "a/../b", "#a", "a.io#b#c", "a.io:0/b", "a" * 2000),
        # Found by fuzzing: hosts that no HTTP client accepts.
        *("[:]/a", "[1]#a", "999.1.1.1/a"),
        # Found by fuzzing: `pypi` is a valid repository, but with a tag it is a package pin.
        "pypi:nightly",
    ],
)
def test_other_values_are_no_reference(text):
    assert parse(text) is None


def test_spellings_of_one_image_are_the_same():
    assert same_image("nvcr.io#a/b:1", "nvcr.io/a/b:1")
    assert same_image("index.docker.io/library/ubuntu:1", "ubuntu:1")
    assert same_image("TBD", "TBD")
    assert not same_image("a/b:1", "a/b:2")
    assert not same_image("a#b:1", "a/b:1")


def test_a_pin_keeps_the_spelling_in_each_style():
    image = parse(f"nvcr.io#a/b:old@{DIGEST}")
    written = [str(image.pinned("new", DIGEST, style)) for style in ("none", "tag-and-digest", "enroot")]
    assert written == ["nvcr.io#a/b:new", f"nvcr.io#a/b:new@{DIGEST}", f"nvcr.io#a/b:{DIGEST}"]


PIECES = ["nvcr.io", "docker.io", "localhost", "[::1]", "docker://", "5000", DIGEST, *"#//::@aabA-_."]


@pytest.mark.slow
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join).filter(parse))
@example("a#b")  # Found by fuzzing: with a slash, these hosts would read as Docker Hub namespaces.
@example("A/b")
def test_a_reference_survives_writing_and_normalising(text):
    image = parse(text)
    assert str(image) == text
    assert parse(image.canonical).name == image.name


def test_the_hook_imports_only_the_standard_library_for_it():
    code = "import sys; old = set(sys.modules); import govern.model.reference; print(*set(sys.modules) - old)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names == {"govern"}
