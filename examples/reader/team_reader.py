"""A team's own format: each key of benchmarks.yaml has a model, an engine, its flags and numbers of users."""

from govern import plugin

MASTER = "benchmarks.yaml"


class TeamReader(plugin.Reader):
    takes_given = True

    def discover(self, cache, tree):
        if tree.resolve(MASTER):
            return plugin.FoundLayout("none", {"masters": [MASTER]})
        return None

    def points(self, sources, config):
        entry = plugin.Field(config.entry)
        given = self.settings.given
        model = given.model(entry["model"].text()).value
        image = given.image(entry["image"].text()).value
        gpu = given.hardware(entry["gpu"].text("cpu")).value
        engine = sources.engine(entry["engine"].text())
        role = engine.role("agg", entry["flags"].mapping())

        # A file that a flag names, such as a chat template, then counts by its content.
        files = plugin.InputFiles(sources)
        files.add_of_role(role)
        launch = plugin.Launch(image, model, plugin.Hardware(gpu, gpu), {"agg": role}, files=files.files)
        labels = plugin.Labels(model, engine.name, {"agg": plugin.Topology(gpus=1)})
        origins = plugin.Origins(config.path, config.key)

        points = []
        for users in entry["users"].one_or_more():
            load = plugin.Load("short", users.concurrency(), isl=32, osl=8)
            point_id = f"{config.key}/short/c{load.conc}"
            points.append(plugin.Point(point_id, config.key, launch, load, labels, origins))
        return points
