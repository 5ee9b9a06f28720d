import pytest

from govern.changes.project import Project
from govern.model.points import distinct
from govern.results.importing import Importer
from govern.results.rows import write_row
from govern.results.store import Stored

METRICS = {"tput_per_gpu": 900.0, "output_tput_per_gpu": 100.0, "median_e2el": 2.0, "p90_intvty": 40.0}


@pytest.mark.slow
def test_the_row_of_every_real_point_joins_it_again_with_its_metrics(history):
    with Project(history.path, use_cache=False) as project:
        snapshot = project.at("HEAD")
        points = distinct(snapshot.points())
    importer = Importer(snapshot, points, Stored())
    outcomes = importer.join(write_row(snapshot.reader, point, METRICS) for point in points)
    assert len(points) > 2000
    assert [
        point.id for point, outcome in zip(points, outcomes, strict=True) if point.id not in outcome.points
    ] == []
    assert {outcome.status for outcome in outcomes} == {"imported"}
    assert all(result.metrics == METRICS for result in importer.results)
