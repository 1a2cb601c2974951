import pytest
from support import run_doc_examples


@pytest.mark.usefixtures("home")
def test_the_examples_run():
    assert run_doc_examples(with_ray=False) > 0
