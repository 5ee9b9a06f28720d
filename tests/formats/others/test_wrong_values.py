"""Any one value of the wrong type gives points or a finding, and never a crash or a silent loss."""

import json
import random

import pytest
import yaml

from govern.changes.project import Project
from govern.check.review import Review
from govern.check.run import run_rules
from govern.history.provenance import settings
from govern.yaml.document import dig, leaves
from tests.formats.others.samples import FORMATS, committed

WRONG = [None, True, -1, 1.5, "", "a 'b", "{", [], [[]], [None], {"a": []}, 10**30]
TRIES = 20


def places(document):
    """The way to every value, those that hold others among them."""
    found = {keys[:length] for keys, _ in leaves(document) for length in range(1, len(keys) + 1)}
    return sorted(found, key=str)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_a_wrong_value_is_read_or_reported(repo, name):
    files = FORMATS[name]
    committed(repo, files)
    rng = random.Random(name)
    for _ in range(TRIES):
        path = rng.choice(sorted(files))
        document = yaml.safe_load(files[path].replace("\t", " "))
        keys = rng.choice(places(document))
        wrong = rng.choice(WRONG)
        dig(document, *keys[:-1])[keys[-1]] = wrong
        repo.write(path, json.dumps(document, indent=1))
        with Project(repo.path) as project:
            change = project.change()
            errors = [finding for finding in run_rules(Review(change)) if finding.severity == "error"]
            assert errors or not change.unreadable, (keys, wrong)
            for event in change.point_events:
                assert event.type != "point-changed" or event.to_json()["changes"], (keys, wrong)
            for point in change.affected()[:1]:
                assert settings(change.head, point)
        repo.write(path, files[path])
