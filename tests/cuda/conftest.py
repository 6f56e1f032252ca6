import pytest

import tanul
from tanul.backends.cuda.device import find_device


@pytest.fixture
def gpu():
    try:
        return find_device()
    except tanul.TanulError as error:
        pytest.skip(str(error))
