"""How a store fails. A wrong filter, cursor or address is a `ValueError`."""


class StoreError(Exception):
    """It cannot be opened, read or written. The message names the cause, and holds no password."""


class StoreBusyError(StoreError):
    """Nothing is wrong, but it cannot take the work now. Try again."""
