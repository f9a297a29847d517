"""Reads environment variables as people really type them."""

import os

from runtree.model.options import shown

YES = ("true", "1", "yes", "on")
NO = ("false", "0", "no", "off")


def text(name: str) -> str:
    """`docker --env-file` and a file with Windows line ends pass quotes and spaces on."""
    return os.environ.get(name, "").strip().strip("\"'").strip()


def first_set(*names: str) -> str:
    """The name of the first of these variables that has a value, or else the first name."""
    return next(filter(text, names), names[0])


def flag(*names: str) -> bool:
    """The first of these variables that is set decides."""
    name = first_set(*names)
    value = text(name).lower()
    if value and value not in YES + NO:
        raise ValueError(f"{name}={shown(os.environ[name])} is not understood; set it to true or false")
    return value in YES
