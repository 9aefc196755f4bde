from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [f"tests.support.{path.stem}" for path in sorted(Path(__file__).parent.glob("support/*.py"))]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the long fault tests in full")


@pytest.fixture(scope="session")
def soak(request):
    return request.config.getoption("--soak")
