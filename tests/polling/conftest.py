import pytest


@pytest.fixture
def way_in():
    return "workflow"
