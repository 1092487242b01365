import pytest

pytest.register_assert_rewrite("limits.trial", "limits.ledger")
