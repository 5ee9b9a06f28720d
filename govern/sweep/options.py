"""What `govern resweep` was asked to do. This loads without the code that plans and runs."""

import math
from dataclasses import dataclass
from urllib.parse import urlsplit

AB_REPEATS = 3


@dataclass(frozen=True)
class ResweepOptions:
    names: tuple[str, ...]
    affected: bool
    everything: bool
    dry_run: bool
    repeat: int | None
    force: bool
    ab: bool
    endpoint: str | None
    executor: str | None
    substitute: bool
    share_gpus: bool
    stage: str
    include_shared: bool
    partial: bool
    evals_only: bool
    all_evals: bool
    trim_conc: bool
    budget: float | None
    swept: str | None
    verbose: bool
    base: str | None
    head: str | None
    staged: bool
    output_format: str

    @property
    def as_matrix(self) -> bool:
        return self.output_format == "matrix"

    @property
    def runs(self) -> bool:
        return not (self.dry_run or self.as_matrix)

    @property
    def until_settled(self) -> bool:
        """A forced sweep heeds no stored pair, and a substitute's results give no verdict."""
        return self.ab and not (self.repeat or self.force or self.substitute)

    @property
    def eval_option(self) -> str | None:
        """An option that asks for evals, as it is typed."""
        if self.evals_only:
            return "--evals-only"
        if self.all_evals:
            return "--all-evals"
        return None

    def conflict(self) -> str | None:
        """Why these options cannot go together."""
        if self.affected + self.everything + bool(self.names) != 1:
            return "give one of --affected, --all and POINT"
        if self.endpoint and self.ab:
            return "--ab starts base and head itself, so it cannot use --endpoint"
        if self.endpoint and self.executor == "slurm":
            return "--endpoint starts no engine, so it needs no Slurm"
        if self.partial and not self.as_matrix:
            return "--partial goes with --format matrix"
        if self.trim_conc and not self.as_matrix:
            return "--trim-conc goes with --format matrix"
        if self.budget is not None and not 0 <= self.budget < math.inf:
            return "--budget takes a number of GPU-hours, such as 40 or 0.5"
        if self.swept is not None and self.force:
            return "--force measures every point again, so it cannot use --swept"
        if self.eval_option and not (self.as_matrix and self.affected):
            return f"{self.eval_option} goes with --affected --format matrix"
        about_running = (
            self.repeat,
            self.force,
            self.ab,
            self.endpoint,
            self.executor,
            self.substitute,
            self.share_gpus,
        )
        if self.as_matrix and any(about_running):
            return "--format matrix runs nothing, so it takes no option about running"
        return None


def server_url(text: str) -> str:
    """A server's address without the path of its API. Raises ValueError with the remedy."""
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("write it like http://127.0.0.1:8000")
    if "@" in parts.netloc or parts.query:
        raise ValueError("give no password or query in the URL; a key goes in GOVERN_API_KEY")
    path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat").removesuffix("/v1")
    return f"{parts.scheme}://{parts.netloc}{path}"
