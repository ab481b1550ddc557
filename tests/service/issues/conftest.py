import pytest

from tests.support.stories import configure


@pytest.fixture(autouse=True)
def no_reruns(repo):
    configure(repo, "rerun: {auto: false}\n")
