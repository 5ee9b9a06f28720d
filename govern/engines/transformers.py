"""`transformers serve`, the engine for hosts without a GPU."""

from govern.engines.base import Dialect, Engine
from govern.model.launch import Role


class Transformers(Engine):
    program = ("transformers", "serve")
    servers = (("transformers", "serve"),)
    version_args = ("version",)
    dialect = Dialect(token_ids=False, ignore_eos=False, tokenizes=False, sends_done=False, chance_hits=0)
    variable_prefixes = ("TRANSFORMERS_",)
    served_name_flag = None

    def offloads(self, role: Role) -> bool | None:
        return False


ENGINE = Transformers("transformers")
