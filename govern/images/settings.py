"""The `[images]` table of govern.toml."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

TagPattern = Annotated[
    str, Field(pattern=r"^([A-Za-z0-9_.-]|\{(commit|short-commit|date|version|release)\})+$", max_length=200)
]
RegistryHost = Annotated[str, Field(pattern=r"^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?$")]


class _ImagesTable(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), extra="forbid", frozen=True, strict=True
    )


class UpstreamSettings(_ImagesTable):
    """A project that images are built from."""

    url: str = Field(
        pattern=r"^[^-\x00-\x20][^\x00-\x1f]*$",
        description="Its git repository: a URL, or a path relative to the governed repository's root.",
    )
    branch: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_./-]*$",
        description="The branch that pull requests merge into. By default, the repository's default branch.",
    )
    commit_labels: list[str] = Field(
        [],
        description="Image labels or environment variables that hold the build's commit, "
        "tried before `org.opencontainers.image.revision`.",
    )


class FamilySettings(_ImagesTable):
    """One series of builds: a repository, and the shape of its tags."""

    upstream: str = Field(description="The name of the upstream that it is built from.")
    image: str = Field(description="The image repository, without a tag, such as `vllm/vllm-openai`.")
    tag: TagPattern = Field(
        description="The whole tag, with `{commit}`, `{short-commit}`, `{date}`, `{version}` or "
        "`{release}` (a git tag) for the parts that vary, such as `nightly-{commit}`."
    )
    keep: int | None = Field(
        None, ge=1, description="How many of the newest builds the publisher keeps, if it deletes old ones."
    )
    replaces: list[TagPattern] = Field(
        [],
        description="Release or floating tags of the same repository and stack, such as `v{version}`. "
        "A config on one of them moves to this family.",
    )
    successors: list[TagPattern] = Field(
        [],
        description="For a family that is no longer built, the `tag` of each declared family that took over. "
        "Once one of them has a newer build, `--wait` stops waiting.",
    )


class ImageSettings(_ImagesTable):
    """Where images come from, and how they are pinned."""

    pin_digest: Literal["none", "tag-and-digest", "enroot"] = Field(
        "none",
        description="How `resolve-image --write` spells a pin: `none` for `image:tag`, `tag-and-digest` for "
        "`image:tag@sha256:...`, `enroot` for enroot 3's `image:sha256:...`. "
        "The changelog records the digest in every case.",
    )
    timeout: float = Field(
        20, gt=0, le=3600, description="Seconds to wait for one reply from a registry, GitHub or an upstream."
    )
    expiry_margin: int = Field(
        3,
        ge=0,
        description="`govern images` calls a pin `expiring` when this many more builds would delete it.",
    )
    registries: dict[RegistryHost, RegistryHost] = Field(
        {},
        description='Hosts to ask in place of a registry, such as `"docker.io" = "mirror.example.com"`. '
        "Pins keep their own host.",
    )
    platforms: dict[str, str] = Field(
        {},
        description='The architecture of a runner label or GPU family, such as `h200 = "arm64"`. By default '
        "GB, GH and VR systems are `arm64`, other data-centre GPUs are `amd64`, and the rest are unknown.",
    )
    upstreams: dict[str, UpstreamSettings] = Field(
        {},
        description="Upstream projects, by the name used in `--contains NAME#N`. "
        "They add to the built-in `vllm`, `vllm-router` and `sglang`, and replace one of the same name.",
    )
    families: dict[str, FamilySettings] = Field(
        {},
        description="Tag families, by name. "
        "They come before the built-in ones, and replace one of the same name.",
    )
