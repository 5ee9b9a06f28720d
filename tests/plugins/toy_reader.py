"""A format from outside govern: each key of a master has a model, an engine, its flags and concurrencies."""

from govern.formats.configs import Malformed
from govern.formats.files import InputFiles
from govern.formats.reader import Reader
from govern.model.labels import Labels, Topology
from govern.model.launch import Hardware, Launch
from govern.model.load import Load
from govern.model.origins import Origins
from govern.model.points import Point


class Toy(Reader):
    def points(self, sources, config):
        entry = config.entry
        for name in ("image", "model", "engine", "users"):
            if name not in entry:
                raise Malformed((name,), "is missing")
        role = sources.engine(entry["engine"]).role("agg", entry.get("flags", {}))
        files = InputFiles(sources)
        files.add_of_role(role)
        launch = Launch(
            entry["image"], entry["model"], Hardware("cpu", "cpu"), {"agg": role}, files=files.files
        )
        labels = Labels(entry["model"], entry["engine"], {"agg": Topology(gpus=1)})
        origins = Origins(config.path, config.key)
        loads = [Load("short", users, isl=32, osl=8) for users in entry["users"]]
        return [
            Point(f"{config.key}/short/c{load.conc}", config.key, launch, load, labels, origins)
            for load in loads
        ]
