import pytest

from tests.execution.support import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
