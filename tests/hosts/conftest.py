import pytest
from conformance.generate import generate


@pytest.fixture(scope="session")
def suite(shared):
    return generate(shared / "conformance")
