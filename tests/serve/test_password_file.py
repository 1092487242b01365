"""Reading the file of `-Y` and `MEMCACHED_SASL_PWDB`."""

import pytest

from memglass import ConfigError
from memglass.config import sources
from memglass.passwords import read_users


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "users").write_bytes(content)
        return read_users(tmp_path / "users")

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"shop:a b\ncron:c:d\n",
        b"shop:a b\ncron:c:d",
        b"\xef\xbb\xbfshop:a b\r\ncron:c:d\r\n",
        b"# web\n  shop:a b\n\n \n#retired:e\ncron:c:d\n\n",
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == [(b"shop", b"a b"), (b"cron", b"c:d")]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-32", 1)])
def test_another_encoding_is_an_error_that_says_so(read, encoding, line):
    with pytest.raises(ConfigError, match=f"line {line}: this is not UTF-8") as caught:
        read("cron:fine\r\nshop:hunter2é\r\n".encode(encoding))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "line",
    [b"hunter2", b"shop:", b":hunter2", b"the shop:hunter2", "a:hunter2".encode("utf-16-le")],
)
def test_a_bad_line_is_numbered_but_not_quoted(read, line):
    with pytest.raises(ConfigError, match="line 2: expected user:password") as caught:
        read(b"cron:fine\n" + line)
    assert "hunter2" not in str(caught.value)


def test_a_file_without_users_does_not_turn_the_login_off(read):
    with pytest.raises(ConfigError, match="no user:password line"):
        read(b"# nobody yet\n")


def test_spaces_around_a_password_are_kept_and_pointed_out(read, caplog):
    assert read(b"shop:hunter2 \n") == [(b"shop", b"hunter2 ")]
    assert "line 1: the spaces" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "None"),
        ({"MEMGLASS_SASL": "true"}, "/pwdb"),
        ({"MEMGLASS_SASL": "true", "MEMGLASS_AUTH_FILE": "/users"}, "/users"),
    ],
)
def test_memcacheds_variable_counts_only_with_sasl_and_no_other_file(variables, expected):
    config = sources.Sources(None, variables | {"MEMCACHED_SASL_PWDB": "/pwdb"}).load()
    assert str(config.auth_file) == expected
