"""Which processor a config needs, and whether a build has it. What is not known never rules a build out."""

import re

from govern.images.registry import RegistryRepository
from govern.images.settings import ImageSettings
from govern.model.launch import gpu_family
from govern.support.errors import GovernError

# NVIDIA's superchips come with its own ARM processors. The other data-centre GPUs sit in x86 servers.
_ARM64 = r"(?:gb|gh|vr)[0-9]+"
_AMD64 = r"[abh][0-9]{2,3}|mi[0-9]{3}[ax]?"


def platform_of(runner: str, settings: ImageSettings) -> str | None:
    """The architecture of a runner label's machines, as images spell it."""
    family = gpu_family(runner).lower()
    stated = settings.platforms.get(runner) or settings.platforms.get(family)
    if stated:
        return stated
    if re.fullmatch(_ARM64, family):
        return "arm64"
    if re.fullmatch(_AMD64, family):
        return "amd64"
    return None


def lacks_platform(
    repository: RegistryRepository, tag: str, digest: str, platform: str | None, warnings: list[str]
) -> bool:
    """Whether the build is known to have no image for the platform. It warns of that, and of a failure."""
    if platform is None:
        return False
    try:
        offered = repository.architectures(digest)
    except GovernError as error:
        warnings.append(f"cannot tell whether {tag} has an image for {platform}: {error.cause}")
        return False
    if not offered or platform in offered:
        return False
    warnings.append(f"{tag} has no image for {platform}, only for {' and '.join(sorted(offered))}")
    return True
