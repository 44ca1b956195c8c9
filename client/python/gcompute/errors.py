"""One exception for each of the protocol's error codes."""

import concurrent.futures


class Error(Exception):
    """Any failure of a request. `code` is its name in the protocol."""

    code = "internal"


class InvalidError(Error, ValueError):
    code = "invalid"


class NotFoundError(Error, LookupError):
    code = "not_found"


class TooLargeError(Error):
    code = "too_large"


class BusyError(Error):
    code = "busy"


class DeniedError(Error):
    code = "denied"


class UnsupportedError(Error):
    code = "unsupported"


class CancelledError(Error, concurrent.futures.CancelledError):
    code = "cancelled"


class TimedOutError(Error, TimeoutError):
    code = "timeout"


class DeviceError(Error):
    code = "device"


class InternalError(Error):
    code = "internal"


class UnreachableError(Error, ConnectionError):
    """There is no daemon, or it hung up. The next call connects again."""

    code = "unreachable"


def error_for(code: str, message: str) -> Error:
    kinds = {kind.code: kind for kind in Error.__subclasses__()}
    return kinds.get(code, InternalError)(message)
