import pytest

from tests.support.quarantine import enable_check


@pytest.fixture(autouse=True)
def enabled(repo):
    enable_check(repo)
