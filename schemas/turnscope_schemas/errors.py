"""The errors that users see. Each message names the cause and, where there is one, the remedy."""


class TurnscopeError(Exception):
    """A failure that is fit to show as it is, without a traceback."""

    title = "Error"


class InvalidInputError(TurnscopeError):
    """Sending the same thing again cannot help."""

    title = "Invalid input"


class TooLargeError(InvalidInputError):
    title = "Too large"


class NotFoundError(InvalidInputError):
    title = "Not found"


class UnavailableError(TurnscopeError):
    """The same request may succeed a moment later."""

    title = "Unavailable"


class DatabaseError(TurnscopeError):
    title = "Cannot use the database"


class QueryError(TurnscopeError):
    title = "Query failed"


class StartupError(TurnscopeError):
    title = "Cannot start"
