import functools
import itertools

import pytest

from runtree import trace
from runtree.chains import Step
from tests.model.helpers import PASSWORD, REDACTED, run_of

SSN = "123-45-6789"


def adds_first(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function("db", *args, **kwargs)

    return wrapper


def adds_by_rebinding(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        args = ("db", *args)
        return function(*args, **kwargs)

    return wrapper


def adds_to_a_copy(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        longer = list(args)
        longer.insert(0, "db")
        return function(*longer, **kwargs)

    return wrapper


def takes_first(function):
    @functools.wraps(function)
    def wrapper(request, *args):
        return function(*args)

    return wrapper


def adds_keyword(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        dict(args=args, **kwargs)  # as for a log
        return function(*args, db="db", **kwargs)

    return wrapper


def names_first(function):
    @functools.wraps(function)
    def wrapper(first, *args, **kwargs):
        return function(first, *args, **kwargs)

    return wrapper


def retry(function):
    def attempt(work, *args, **kwargs):
        return work(*args, **kwargs)

    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return attempt(function, *args, **kwargs)

    return wrapper


def without_wraps(function):
    return lambda *args, **kwargs: function(*args, **kwargs)


class Counting:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, *args, **kwargs):
        return self.__wrapped__(*args, **kwargs)


@pytest.mark.parametrize("decorate", [retry, functools.cache, adds_keyword, names_first, Counting])
def test_an_ordinary_decorator_keeps_the_names(decorate):
    @trace(hide=["ssn"])
    @decorate
    def find(user, password, ssn=None, limit=3, *, db=None):
        pass

    assert run_of(find, "ann", PASSWORD, SSN).inputs == {
        "user": "ann",
        "password": REDACTED,
        "limit": 3,
        "db": None,
    }


@pytest.mark.parametrize("decorate", [adds_first, adds_by_rebinding, adds_to_a_copy])
@pytest.mark.parametrize(
    ("function", "hide"),
    [
        (lambda db, ssn, user: None, ["ssn"]),
        (lambda db, ssn=None, user=None: None, ["ssn"]),
        (lambda db, password=None, user=None: None, []),
    ],
    ids=itertools.count(),
)
def test_values_whose_names_may_have_shifted_are_left_out(decorate, function, hide):
    traced = trace(hide=hide)(retry(decorate(function)))
    assert run_of(traced, SSN, user="ann").inputs == {"args": "<left out: 1 unnamed>", "user": "ann"}


def test_a_decorator_that_takes_an_argument_away():
    traced = trace(takes_first(lambda password, user=None: None))
    assert run_of(traced, "request", PASSWORD).inputs == {"args": "<left out: 2 unnamed>"}


def test_shifted_values_with_nothing_to_guard_are_kept_without_names():
    assert run_of(trace(adds_first(lambda db, query: None)), "why").inputs == {"args": ["why"]}


@pytest.mark.parametrize(
    ("function", "hide"), [(lambda ssn, user: None, ["ssn"]), (lambda password, user: None, [])], ids=range(2)
)
def test_a_decorator_without_wraps(function, hide):
    traced = trace(hide=hide)(without_wraps(without_wraps(function)))
    assert run_of(traced, SSN, user="ann").inputs == {"args": "<left out: 1 unnamed>", "user": "ann"}


def test_a_misspelt_name_is_refused_even_beside_any_keywords():
    with pytest.raises(ValueError, match=r"hide=\['snn'\] names no argument"):
        trace(hide=["snn"])(lambda ssn, **options: None)


def test_an_outer_trace_hides_what_an_inner_one_does():
    assert run_of(trace(trace(hide=["ssn"])(lambda ssn, user: None)), SSN, "ann").inputs == {"user": "ann"}


@pytest.mark.parametrize(
    "function",
    [
        lambda password: None,
        trace(lambda password: None),
        trace(hide=["ssn"])(adds_first(lambda db, ssn: None)),
        trace(hide=["ssn"])(without_wraps(lambda ssn: None)),
        functools.partial(trace(hide=["ssn"])(lambda db, ssn: None), "db"),
        retry(trace(hide=["ssn"])(lambda ssn: None)),
    ],
    ids=itertools.count(),
)
def test_a_step_does_not_record_a_guarded_input(function):
    assert SSN not in str(run_of((Step(function) | str).invoke, SSN).to_dict())


@pytest.mark.parametrize(
    "function", [str, max, lambda *texts: None, adds_first(lambda db, text: None)], ids=range(4)
)
def test_a_step_records_any_other_input(function):
    assert run_of(Step(function).invoke, "why").inputs == {"input": "why"}
