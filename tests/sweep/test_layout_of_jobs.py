from collections import Counter, defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from govern.changes.project import Project
from govern.results.store import Store
from govern.sweep import filing, selection
from govern.sweep.execution import Execution
from govern.sweep.plan import Plan
from govern.sweep.quota import Quota
from govern.sweep.settings import SweepSettings
from tests.sweep.lab import C1, C2, C4, MASTER, RECIPE


def test_any_plan_measures_each_point_as_often_as_asked_and_no_engine_sees_a_workload_twice(lab, tmp_path):
    lab.repo.replace(RECIPE, "max-num-seqs: 2", "max-num-seqs: 8")
    lab.repo.replace(RECIPE, "['1', '2']", "['1', '2', '8']")
    lab.repo.replace(MASTER, "[1, 2, 4]", "[1, 2, 4, 8]")
    with Project(lab.repo.path) as project:
        change = project.change()

    @settings(max_examples=40)
    @given(st.lists(st.sampled_from([C1, C2, C4, "*/c8"]), min_size=1), st.integers(1, 5), st.booleans())
    def holds(names, repeat, ab):
        wanted = selection.explained(change.head.select(names), change, include_shared=False)
        means = Execution(SweepSettings(), slurm=True)
        plan = Plan(wanted, change, Store(tmp_path / "none"), means, Quota(repeat, ab=ab))
        runs, pairs = Counter(), defaultdict(list)
        for number, task in enumerate(plan.jobs):
            for start in task.job.starts:
                assert len({each.seed for each in start.measurements}) == len(start.measurements)
            for draft in map(filing.draft_of, task.job.measurements):
                runs[draft.fingerprint] += 1
                if draft.pairing:
                    pairs[draft.pairing.id].append((number, draft.seed, draft.conc))
        points = [one.point for one in wanted] + [one.before for one in wanted if ab and one.before]
        assert runs == {point.fingerprint: repeat for point in points}
        assert len(pairs) == repeat * (len(points) - len(wanted))
        assert all(base == head for base, head in pairs.values())

    holds()
