"""Tokens and TLS, against servers that demand them."""

import asyncio
import pickle

import numpy as np
import pytest
from support import run, serve, step

import fitstore

ADMIN = "admin-0123456789abcdef"
SERVE = "serve-0123456789abcdef"
SPEC = {"steps": [step("minmax", "x")]}


def transform_with_asyncio(address, rows, **options):
    async def main():
        async with fitstore.aio.connect(address, **options) as client:
            return await client.transform("scale@1", rows)

    return asyncio.run(main())


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """The address of a server with two tokens, and the directory of their files."""
    files = tmp_path_factory.mktemp("guarded")
    (files / "admin").write_text(f"# who fits\ntraining job {ADMIN}\n")
    (files / "serve").write_text(SERVE)
    with serve(files / "store", "--admin-tokens", files / "admin", "--serve-tokens", files / "serve") as address:
        pickle.loads(pickle.dumps(fitstore.connect(address, token=files / "admin"))).fit("scale", {"x": [0, 10]}, SPEC)
        yield address, files


def test_a_token_allows_its_role_and_no_more(guarded):
    address, files = guarded
    client = fitstore.connect(address, token=SERVE)
    assert client.transform("scale@1", {"x": 5}).features == {"x": 0.5}
    assert client.transform("scale@1", []).names == ["x"]
    assert transform_with_asyncio(address, {"x": 5}, token=SERVE).features == {"x": 0.5}
    with pytest.raises(fitstore.AccessError) as caught:
        client.fit("scale", {"x": np.arange(2e6)}, SPEC)
    assert caught.value.reason == "PERMISSION_DENIED"
    with fitstore.local(files / "store") as owner:
        assert len(owner.list_versions("scale")) == 1


@pytest.mark.parametrize("rows", [1, 1_000_000])
@pytest.mark.parametrize("token", [None, "wrong"])
def test_a_call_without_a_known_token_is_refused(guarded, token, rows):
    address = guarded[0]
    rows = {"x": np.zeros(rows)}
    with pytest.raises(fitstore.AccessError, match="no token that this server knows"):
        fitstore.connect(address, token=token).transform("scale@1", rows)
    with pytest.raises(fitstore.AccessError, match="no token that this server knows"):
        transform_with_asyncio(address, rows, token=token)


def test_the_refusal_of_a_large_upload_keeps_its_reason(guarded):
    # A client that wrote at once would lose the reason about one time in ten.
    for _ in range(60):
        with pytest.raises(fitstore.AccessError):
            transform_with_asyncio(guarded[0], {"x": np.zeros(1_000_000)})


def test_mutual_tls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    run(*new, "-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.pem")
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    for name in ("server", "client"):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        run(*new, *leaf, *files, "-subj", f"/CN={name}", "-CA", "ca.pem", "-CAkey", "ca.key")

    options = {"tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
    tls = ["--server-cert", "server.pem", "--server-key", "server.key", "--client-ca", "ca.pem"]
    with serve("store", *tls) as address:
        pickle.loads(pickle.dumps(fitstore.connect(address, **options))).fit("scale", {"x": [0, 10]}, SPEC)
        assert transform_with_asyncio(address, {"x": 5}, **options).features == {"x": 0.5}
        assert not fitstore.connect(address, tls_ca="ca.pem").is_serving()
        assert not fitstore.connect(address).is_serving()
        for option, path in options.items():
            monkeypatch.setenv(f"FITSTORE_{option.upper()}", path)
        assert fitstore.connect(address).is_serving()
