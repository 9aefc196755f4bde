import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [f"tests.support.{name}" for name in ("needs", "broker", "models", "stations", "hubs", "memory_farm")]

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the long fault tests in full")


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))
    if config.getoption("--soak"):
        for item in items:
            item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture(scope="session")
def soak(request):
    return request.config.getoption("--soak")
