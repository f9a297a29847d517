import pytest

import runtree
from tests.model.helpers import KEY, assert_valid_json


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"name": ""}, "name='' is not allowed; pass a string"),
        ({"run_type": "model"}, "run_type='model' is unknown; use one of chain, llm"),
        ({"tags": "web"}, r"tags='web' is one string; pass a list, as tags=\['web'\]"),
        ({"tags": [1]}, r"tags=\[1\] is not allowed; pass a list of strings"),
        ({"metadata": [KEY]}, r"metadata=\['\[REDACTED\]'\] is not allowed; pass a dict"),
    ],
)
def test_a_wrong_option_names_its_value_and_the_remedy(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        runtree.span(**{"name": "run"} | options)


def test_names_and_tags_are_made_valid_text(collector):
    with runtree.span("a\ud83d\0", tags=["b\ud83d", "c", "c"]) as run:
        pass
    assert (run.name, run.tags) == ("a\ufffd␀", ["b\ufffd", "c"])
    assert_valid_json(run)
