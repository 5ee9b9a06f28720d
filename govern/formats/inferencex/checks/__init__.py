"""What only InferenceX's format can get wrong, under the id of the rule that reports it."""

from collections.abc import Callable, Iterable

from govern.formats.inferencex.checks import configs, launchers, recipes, video
from govern.formats.reader import Inspection
from govern.model.faults import Fault

CHECKS: dict[str, tuple[Callable[[Inspection], Iterable[Fault]], ...]] = {
    "schema": (configs.config_faults, recipes.slips, recipes.bound_values, video.video_faults),
    "recipe-unresolved": (
        recipes.eval_recipes,
        recipes.fabric_references,
        recipes.undeclared_components,
        launchers.misspelt_aliases,
    ),
    "recipe-mismatch": (recipes.mismatches, launchers.unknown_folders),
    "golden-acceptance": (launchers.simulated_evals,),
}
