"""Keeps runtree's and handlers' failures out of the program, and reports them."""

import sys
from types import FunctionType, MethodType

from runtree.model.secrets import mask_text

_reported: set[str] = set()


def belongs_to_program(error: BaseException) -> bool:
    """Ctrl-C, and whatever the program's signal handlers raise, must pass through tracing code."""
    import signal

    if isinstance(error, KeyboardInterrupt):
        return True
    handlers = map(signal.getsignal, signal.valid_signals())
    codes = [handler.__code__ for handler in handlers if isinstance(handler, FunctionType | MethodType)]
    entry = error.__traceback__
    while entry is not None:
        if any(entry.tb_frame.f_code is code for code in codes):
            return True
        entry = entry.tb_next
    return False


def warn(message: str, error: BaseException | None = None, *, with_causes: bool = False) -> None:
    """Log a masked warning on the `runtree` logger. Never raises."""
    if sys.is_finalizing():
        return
    try:
        import logging
        import traceback

        if error is not None:
            message += "\n" + "".join(traceback.format_exception(error, chain=with_causes)).rstrip()
        logging.getLogger("runtree").warning("runtree: %s", mask_text(message))
    except Exception:
        return  # there is nowhere left to report to


def warn_once(message: str) -> None:
    if message not in _reported:
        _reported.add(message)
        warn(message)


def contain(error: BaseException, consequence: str, *, quote: bool = True) -> None:
    """Report the first failure with this consequence, or raise it again if it is the program's."""
    if not isinstance(error, RecursionError) and belongs_to_program(error):
        raise error
    if consequence not in _reported:
        _reported.add(consequence)
        warn(f"{consequence}. Later failures of this kind are not logged.", error if quote else None)
