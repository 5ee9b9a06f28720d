"""A small governed repository, and the edits that tests make to it."""

import os
import subprocess

import yaml

LOG = "perf-changelog.yaml"
MASTER = "configs/team-master.yaml"
PULL = "https://github.com/example/bench/pull/"


def config(key):
    return f"""\
{key}:
  image: example/{key}:v1.0.0
  model: example/model
  model-prefix: {key}
  runner: cpu
  precision: fp8
  framework: vllm
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - {{ tp: 1, conc-list: [1, 2] }}  # {key}

"""


def entry(key, text="Tune it.", link="XXX", extra=""):
    link = f"{PULL}{link}" if isinstance(link, int) else link
    return f'- config-keys:\n    - {key}\n  description:\n    - "{text}"\n{extra}  pr-link: {link}\n'


# The first entry ends in a space, as old entries do.
HISTORY = entry("alpha", "Add alpha.", 1).replace("/1\n", "/1 \n") + "\n" + entry("beta", "Add beta.", 2)


def bump(repo, key, old="v1.0.0", new="v1.1.0"):
    repo.replace(MASTER, f"example/{key}:{old}", f"example/{key}:{new}")


def add_point(repo, key):
    repo.replace(MASTER, f"[1, 2] }}  # {key}", f"[1, 2, 4] }}  # {key}")


def change(repo, key, link="XXX", extra=""):
    """Bump a config, and append an entry for it. Gives the entry."""
    bump(repo, key)
    text = entry(key, f"Tune {key}.", link, extra)
    repo.append(LOG, "\n" + text)
    return text


def on_main(repo, key, link):
    """Another pull request is merged. Gives its entry."""
    repo.git("switch", "-q", "main")
    text = change(repo, key, link)
    repo.commit(f"Tune {key}")
    repo.git("switch", "-q", "work")
    return text


def entries(repo):
    """As upstream's tools read them."""
    return yaml.safe_load(repo.read(LOG))


def findings(repo, *args):
    return [(found["rule"], found["severity"]) for found in repo.json("check", *args)["findings"]]


def attempt(repo, *args, env=None):
    """Git's exit status and all that it and its hooks print."""
    done = subprocess.run(
        ["git", *map(str, args)],
        cwd=repo.path,
        env={**os.environ, "GIT_EDITOR": "true", **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout
