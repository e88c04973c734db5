"""Errors that a user can act on. The command line prints them as one line, with no traceback."""


class TagatlasError(Exception):
    """The message gives the cause and the cure."""


class FinalError(TagatlasError):
    """Trying again cannot help until someone acts, so a scheduler should not retry."""


class SettingsError(FinalError):
    """A setting is unknown or has an impossible value."""


class InputError(TagatlasError):
    """A file cannot be read, or could be read in more than one way."""


class StoreError(TagatlasError):
    """The store does not hold what was asked for, or cannot be used."""


class DamagedError(StoreError):
    """A file was reached, and is missing or unreadable. Reading it again will not help."""


class NewerStoreError(StoreError, FinalError):
    """A later release wrote the store."""


class NotConvergedError(FinalError):
    """A solver ran out of iterations, so its scores cannot be trusted."""


class ClusterError(TagatlasError):
    """The Dask cluster cannot be reached, or lost the work."""


class RunError(FinalError):
    """A run cannot go on, or cannot be published."""


class FlickrUnavailableError(TagatlasError):
    """A passing fault outlasted the retries."""


class FlickrRefusedError(FinalError):
    """Flickr refused the key or the call."""


def cause_of(error: BaseException) -> str:
    """What the user is told of a failure, and what the store records."""
    if isinstance(error, KeyboardInterrupt):
        return "It was interrupted."
    if isinstance(error, MemoryError):
        return "Memory ran out. Run again with fewer --workers, or on a machine with more."
    if isinstance(error, OSError):
        cause = f"Cannot use {error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        return f"{cause.rstrip('.')}. Check the paths, their permissions and the free space."
    return str(error) if isinstance(error, TagatlasError) else repr(error)
