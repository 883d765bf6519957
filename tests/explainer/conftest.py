import pytest

from tests.explainer.support import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
