"""The error that commands show without a traceback."""


class UserError(ValueError):
    """An error that the user can fix. Its short message names the cause and the fix."""
