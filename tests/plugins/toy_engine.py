"""An engine from outside govern. Its flags keep their underscores, and it has its own word for context."""

from govern.engines.base import Engine


class Toy(Engine):
    program = ("toy", "serve")
    context_flags = ("window",)
    variable_prefixes = ("TOY_",)

    def flag_name(self, key):
        return key

    def parallelism(self, role):
        return {"tp": role.size("shards")}
