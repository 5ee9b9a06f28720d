"""TileRT, which only decodes. It has no flag for parallelism, and another engine does its prefill."""

from govern.engines.base import Engine, Speculation
from govern.model.launch import Role

_DSPARK_MODELS = ("dsv41",)
"""The values of `--model` for which `--with-mtp` runs DSpark."""


class TileRt(Engine):
    variable_prefixes = ("TILERT_",)
    served_name_flag = None
    context_flags = ("max-seq-len",)
    acceptance_variable = "TILERT_SIMULATE_ACC_LEN"

    def speculation(self, role: Role) -> Speculation | None:
        if not role.arg("with-mtp"):
            return None
        method = "mtp"
        if role.arg("model") in _DSPARK_MODELS:
            method = "dspark"
        return Speculation(method, role.size("num-mtp", default=None))


ENGINE = TileRt("tilert")
