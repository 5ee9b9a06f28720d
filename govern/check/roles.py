"""What the checks on labels, requests and fit all ask of a launch."""

from govern.model.launch import Launch, Role


def working_roles(launch: Launch) -> list[Role]:
    """A recipe may keep a role that has no workers."""
    return [role for role in launch.roles.values() if role.workers != 0]


def written_in(launch: Launch) -> str:
    """What a message calls the file that gives the launch its roles."""
    if launch.command:
        return "the script"
    return "the recipe"
