"""A task that a closing loop waits for."""

import asyncio

GRACE_SECONDS = 2.0


class PatientTask(asyncio.Task[None]):
    """Puts off its cancellation, so that `asyncio.run` lets queued hooks finish on the program's loop."""

    def cancel(self, msg: object = None) -> bool:
        if not self.done():
            self.get_loop().call_later(GRACE_SECONDS, super().cancel, msg)
        return False
