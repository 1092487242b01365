import resource

import pytest

pytest.register_assert_rewrite("limits.trial", "limits.ledger")


@pytest.fixture(autouse=True)
def descriptors_for_a_crowd():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
