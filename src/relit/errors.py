"""The errors that relit raises on purpose. Anything else is a bug."""


class RelitError(Exception):
    """A failure whose message names the cause and the fix, fit to show to a user."""


class InputError(RelitError, ValueError):
    """A file, array or argument that relit cannot use."""


class ModelError(RelitError):
    """A model file that is missing, damaged or not the one that a gallery was made with."""


class GalleryError(RelitError):
    """A gallery that cannot be opened or changed as asked."""


class NotAcquiredError(RelitError):
    """A readable photo that does not show one usable face."""
