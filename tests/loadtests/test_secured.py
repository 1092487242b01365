"""The scenarios against a server that wants TLS and a login."""

import pytest

from security.certificates import Authority

PASSWORD = "correct-horse"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "tls")


@pytest.fixture
def secured(launch, authority, tmp_path):
    users = tmp_path / "users"
    users.write_text(f"shop:{PASSWORD}\n")
    users.chmod(0o600)
    return launch("-Y", users, *authority.flags())


def test_a_sale_runs_over_tls_with_a_login(run_locust, secured, authority):
    options = ["--cache-user", "shop", "--cache-tls-ca", authority.ca_file, "--stock", 5]
    run = run_locust([secured], "FlashSale", *options, MEMGLASS_PASSWORD=PASSWORD)
    run.assert_passed()
    assert "5 of 5 units sold" in run.log


def test_a_wrong_password_fails_and_is_not_shown(run_locust, secured, authority):
    options = ["--cache-user", "shop", "--cache-tls-ca", authority.ca_file]
    run = run_locust([secured], "Logins", *options, MEMGLASS_PASSWORD="wrong-horse")
    run.assert_failed("authentication failure")
    assert "wrong-horse" not in run.log


def test_a_certificate_from_an_unknown_authority_fails(run_locust, secured):
    run_locust([secured], "Logins", "--cache-tls").assert_failed("CERTIFICATE_VERIFY_FAILED")


def test_a_user_needs_a_password(run_locust, secured):
    run_locust([secured], "--cache-user", "shop").assert_failed("password in MEMGLASS_PASSWORD")
