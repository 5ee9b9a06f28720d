import pytest

from tests.shell.differential import disagreement, install_stubs


# The last seeds once showed a disagreement.
@pytest.mark.parametrize("seed", [*range(20), 109, 199, 4794])
def test_bash_runs_what_the_evaluator_claims_and_no_edit_is_missed(seed, tmp_path):
    install_stubs(tmp_path)
    problem, _ = disagreement(seed, tmp_path)
    assert problem is None
