import pytest

from tests.stories.conftest import jenkins

__all__ = ["jenkins"]


@pytest.fixture
def way_in():
    return "workflow"
