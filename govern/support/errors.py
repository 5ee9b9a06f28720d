"""The one failure that users see as a line of text instead of a traceback."""


class GovernError(Exception):
    """govern could not judge. The command line prints it as one line and exits 2."""

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        message = cause
        if remedy:
            message += f"; {remedy}"
        super().__init__(message)
        self.cause = cause
        self.remedy = remedy
