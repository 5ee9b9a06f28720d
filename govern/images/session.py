"""The connections and mirrors that one command shares, so that nothing is asked twice."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from govern.images.builds import BuildReader
from govern.images.catalog import Catalog, Upstream
from govern.images.effect import EffectTracer
from govern.images.families import Family
from govern.images.git_mirror import Mirror, cache_directory
from govern.images.history import UpstreamHistory
from govern.images.registry import RegistryRepository
from govern.images.settings import ImageSettings
from govern.images.web import Web
from govern.model.reference import Reference
from govern.support.errors import GovernError


class ImageSession:
    def __init__(
        self, settings: ImageSettings, root: Path, progress: Callable[[str], None], *, use_cache: bool = True
    ) -> None:
        self.settings = settings
        self.catalog = Catalog(settings, root)
        self.progress = progress
        self._use_cache = use_cache
        self._cleanup = ExitStack()
        self._repositories: dict[str, RegistryRepository] = {}
        self._tags: dict[str, list[str]] = {}
        self._histories: dict[Upstream, UpstreamHistory] = {}
        self._tracers: dict[Upstream, EffectTracer] = {}
        self._unreachable: dict[Upstream, GovernError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def web(self) -> Web:
        web = Web(self.settings.timeout, self.progress)
        self._cleanup.callback(web.close)
        return web

    @cached_property
    def _cache(self) -> Path:
        if self._use_cache:
            return cache_directory()
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="govern-")))

    def repository(self, image: Reference) -> RegistryRepository:
        if image.name not in self._repositories:
            host = self.settings.registries.get(image.registry)
            self._repositories[image.name] = RegistryRepository(image, self.web, host)
        return self._repositories[image.name]

    def tags(self, image: Reference) -> list[str]:
        if image.name not in self._tags:
            self._tags[image.name] = self.repository(image).tags()
        return self._tags[image.name]

    def history(self, upstream: Upstream) -> UpstreamHistory:
        if upstream in self._unreachable:
            raise self._unreachable[upstream]
        if upstream not in self._histories:
            mirror = Mirror(upstream, self._cache, self.settings.timeout, self.progress)
            try:
                self._histories[upstream] = mirror.refresh()
            except GovernError as error:
                self._unreachable[upstream] = error
                raise
        return self._histories[upstream]

    def tracer(self, upstream: Upstream) -> EffectTracer:
        if upstream not in self._tracers:
            self._tracers[upstream] = EffectTracer(self.history(upstream))
        return self._tracers[upstream]

    def reader(self, upstream: Upstream, family: Family) -> BuildReader:
        return BuildReader(family, self.repository(family.image), upstream, self.history(upstream))

    def forget(self) -> None:
        """Make the next question list tags and fetch again."""
        self._tags.clear()
        self._histories.clear()
        self._tracers.clear()
        self._unreachable.clear()
        self.web.forget()
