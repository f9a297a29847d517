"""The threads of the delivery path. Each starts when there is work, and ends once there is none."""

import threading
from collections.abc import Callable

from runtree.core.context import untraced_context
from runtree.model.faults import contain

IDLE_SECONDS = 5.0


def start_thread(work: Callable[[], None], name: str) -> threading.Thread | None:
    thread = threading.Thread(target=work, name=name, daemon=True, context=untraced_context())
    try:
        thread.start()
    except RuntimeError as error:
        contain(error, "a thread could not be started, so runs wait for the next attempt")
        return None
    return thread
