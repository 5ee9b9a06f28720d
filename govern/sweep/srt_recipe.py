"""The recipe that `srtctl` is handed: the reader's, made fit for this cluster and this copy of the tree."""

from collections.abc import Mapping, Sequence
from typing import Any

from govern.changes.snapshot import Snapshot
from govern.formats.files import SETUP_MOUNT
from govern.model.launch import Launch
from govern.model.points import Point
from govern.settings.layout import Layout
from govern.sweep.fabric import with_fabric
from govern.sweep.software import for_enroot
from govern.sweep.workspace import in_project
from govern.yaml.document import dig


def recipe_for_srtctl(
    point: Point, side: Snapshot, concs: Sequence[int], fabric: Mapping[str, str]
) -> dict[str, Any]:
    recipe = side.reader.cluster_recipe(point, concs)
    recipe = with_fabric(recipe, fabric)
    recipe = _with_enroot_images(recipe)
    return _with_setup_mounts(recipe, point.launch, side.layout)


def _with_enroot_images(recipe: dict[str, Any]) -> dict[str, Any]:
    for table, key in (
        ("model", "container"),
        ("frontend", "container_image"),
        ("benchmark", "container_image"),
    ):
        image = dig(recipe, table, key)
        if isinstance(image, str):
            recipe = recipe | {table: recipe[table] | {key: for_enroot(image)}}
    return recipe


def _with_setup_mounts(recipe: dict[str, Any], launch: Launch, layout: Layout) -> dict[str, Any]:
    """srt-slurm would look in its own checkout, and run other files than the fingerprint hashed."""
    folders = list(layout.setup_scripts)
    if launch.setup and launch.setup.path:
        folders.insert(0, launch.setup.path.removesuffix(f"/{launch.setup.name}"))
    mounts = []
    for file in launch.files:
        folder = next((folder for folder in folders if file.path.startswith(f"{folder}/")), None)
        if folder is not None:
            inside = SETUP_MOUNT + file.path.removeprefix(folder)
            mounts.append(f"$INFMAX_WORKSPACE/{in_project(file.path, layout)}:{inside}")
    if not mounts:
        return recipe
    return recipe | {"extra_mount": [*(recipe.get("extra_mount") or []), *mounts]}
