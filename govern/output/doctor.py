"""What `govern doctor` says."""

from collections import Counter
from collections.abc import Iterator, Sequence

from govern.support.words import one_line
from govern.sweep.diagnosis import Diagnosis


def lines(found: Sequence[Diagnosis]) -> Iterator[str]:
    for diagnosis in found:
        line = f"{diagnosis.status:<8} {diagnosis.subject}: {diagnosis.detail}"
        if diagnosis.remedy:
            line += f"; {diagnosis.remedy}"
        yield one_line(line)
    totals = Counter(diagnosis.status for diagnosis in found)
    yield f"{totals['ok']} ok, {totals['lacking']} lacking, {totals['unknown']} unknown"
