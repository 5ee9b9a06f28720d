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
    """Each of these tables describes a project that images are built from."""

    url: str = Field(
        pattern=r"^[^-\x00-\x20][^\x00-\x1f]*$",
        description="Its git repository, as a URL or as a path from the top of the governed repository.",
    )
    branch: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_./-]*$",
        description="The branch that pull requests merge into. By default, it is the repository's default "
        "branch.",
    )
    commit_labels: list[str] = Field(
        [],
        description="The image labels or environment variables that hold a build's commit. govern tries "
        "them before `org.opencontainers.image.revision`.",
    )


class FamilySettings(_ImagesTable):
    """Each of these tables describes one series of builds, by its repository and the pattern of its tags."""

    upstream: str = Field(description="The name of the upstream that it is built from.")
    image: str = Field(description="The image repository, without a tag, such as `vllm/vllm-openai`.")
    tag: TagPattern = Field(
        description="The pattern of the whole tag, such as `nightly-{commit}`. The parts that vary are "
        "`{commit}`, `{short-commit}`, `{date}`, `{version}` and `{release}`, which is a "
        "version that is also a git tag."
    )
    keep: int | None = Field(
        None, ge=1, description="How many of the newest builds the publisher keeps, if it deletes old ones."
    )
    replaces: list[TagPattern] = Field(
        [],
        description="Patterns for the release or floating tags of the same repository and stack, such as "
        "`v{version}`. For a config on such a tag, `--contains` searches this family.",
    )
    successors: list[TagPattern] = Field(
        [],
        description="If this family is no longer built, list the `tag` of each declared family that took "
        "over. Once one of them has a newer build, `--wait` stops waiting.",
    )


class ImageSettings(_ImagesTable):
    """This table says where images come from, and how they are pinned."""

    pin_digest: Literal["none", "tag-and-digest", "enroot"] = Field(
        "none",
        description="How `resolve-image --write` writes an image. `none` gives `image:tag`, "
        "`tag-and-digest` gives `image:tag@sha256:...`, and `enroot` gives enroot 3's "
        "`image:sha256:...`. The changelog records the digest in every case.",
    )
    timeout: float = Field(
        20,
        gt=0,
        le=3600,
        description="How many seconds govern waits for one reply from a registry, GitHub or an upstream.",
    )
    expiry_margin: int = Field(
        3,
        ge=0,
        description="`govern images` calls a pin `expiring` when this many more builds would delete it.",
    )
    registries: dict[RegistryHost, RegistryHost] = Field(
        {},
        description='A host to ask in place of a registry, as in `"docker.io" = "mirror.example.com"`. The '
        "images that govern writes still name the original registry.",
    )
    platforms: dict[str, str] = Field(
        {},
        description='The architecture of a runner label or a GPU family, as in `h200 = "arm64"`. By '
        "default, GB, GH and VR systems are `arm64`, other data-centre GPUs are `amd64`, and "
        "the rest are unknown.",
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
