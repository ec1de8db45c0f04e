from tests.sources.conftest import read  # noqa: F401
from tests.systems.servers import *  # noqa: F403
