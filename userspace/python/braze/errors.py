# SPDX-License-Identifier: MIT
"""One exception per error code of the C interface."""


class Error(Exception):
    """Anything that braze reports."""


class ArgumentError(Error, ValueError):
    """The call, or an input of a run, is wrong."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class ModelError(Error, ValueError):
    """The model is damaged or contradicts itself."""


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but braze lacks something."""


class BadIndexError(Error, IndexError, RuntimeError):
    """An index that came from data is out of range.

    PyTorch raises IndexError from some operators and RuntimeError from others, so this is both.
    """


class BadValueError(Error, ValueError, RuntimeError):
    """An operator refuses a value that came from data, such as an integer divisor of zero."""


class DeviceError(Error, RuntimeError):
    """The device is absent or unusable."""


class OutOfMemoryError(Error, MemoryError):
    """Memory or threads ran out."""


class InternalError(Error, RuntimeError):
    """A fault in braze."""


class CancelledError(Error):
    """The event of `braze.watch` was set."""


class DeadlineError(Error, TimeoutError):
    """The timeout of `braze.watch` ran out."""
