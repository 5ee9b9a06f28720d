from hypothesis import given
from hypothesis import strategies as st

from govern.images.effect import EffectTracer
from govern.images.history import UpstreamHistory, read_log


@given(st.lists(st.tuples(st.sampled_from([None, 1, 2]), st.sampled_from(["trailer", "quote"])), max_size=12))
def test_a_change_is_in_effect_after_an_even_number_of_turns(steps):
    """Two changes land. Each step is unrelated work, or reverts the last turn of one of them."""
    subjects, bodies = ["First (#1)", "Second (#2)"], ["", ""]
    last, alive = {1: 1, 2: 2}, [{1}, {1, 2}]
    for number, (change, how) in enumerate(steps, start=3):
        alive.append(alive[-1] ^ {change} - {None})
        quoted = change and how == "quote"
        title = f'Revert "{subjects[last[change] - 1]}"' if quoted else "Revert it" if change else "Work"
        subjects.append(f"{title} (#{number})")
        bodies.append(f"This reverts commit {last[change]:040x}." if change and not quoted else "")
        last[change] = number
    log = "".join(
        f"{n:040x} {n} {f'{n - 1:040x}' if n > 1 else ''}\n{subject}\n{body}\0"
        for n, (subject, body) in enumerate(zip(subjects, bodies, strict=True), start=1)
    )
    history = UpstreamHistory(read_log(log.encode()), "main", f"{len(subjects):040x}", {})
    for change in (1, 2):
        effect = EffectTracer(history).effect(history.pull_request(change))
        assert [bool(effect.carrier_in(commit)) for commit in history.commits] == [
            change in now for now in alive
        ]
        assert effect.doubts == []
