"""Kerberos logins through Skein's client, for a user with no ticket. They run under `yarnctl skein run`."""

import os

import pytest
import skein

import yarnctl


@pytest.fixture(autouse=True)
def _no_ticket(monkeypatch, tmp_path):
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/missing")


def test_a_missing_ticket_is_explained():
    with skein.Client() as client, pytest.raises(skein.DriverError, match="kinit"):
        client.get_applications()


@pytest.mark.parametrize("connect", [skein.Client, yarnctl.skein.client])
def test_a_keytab_logs_in(connect):
    with connect(keytab=os.environ["TEST_KEYTAB"], principal="testuser") as client:
        assert client.get_queue("default").state == "RUNNING"
