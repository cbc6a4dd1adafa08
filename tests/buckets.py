"""S3 servers on loopback, with an environment that can reach nothing else."""

import logging
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack

import pytest

SECRET = "dummy-secret-0451"


@pytest.fixture(scope="session")
def s3():
    s3fs = pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "dummy-key-0451",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        server.start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        s3fs.S3FileSystem.clear_instance_cache()
        yield s3fs.S3FileSystem(use_listings_cache=False)
        server.stop()


@pytest.fixture
def bucket(s3):
    name = f"b{uuid.uuid4().hex}"
    s3.call_s3("create_bucket", Bucket=name)
    return f"s3://{name}"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


@pytest.fixture(scope="session")
def seaweed(s3, tmp_path_factory):
    """The URL of a real S3 server, if SeaweedFS is installed. It takes the credentials that `s3` sets."""
    if not (weed := shutil.which("weed")):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    folder = tmp_path_factory.mktemp("seaweed")
    names = [f"{part}.port{ending}" for part in ("master", "volume", "filer", "s3") for ending in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=200", "-volume.minFreeSpace=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with (folder / "log").open("wb") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_listening(ports["s3.port"]):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{ports['s3.port']}"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def seaweed_bucket(s3, seaweed, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed)
    # fsspec would hand out the file system that it made for the other server.
    type(s3).clear_instance_cache()
    name = f"b{uuid.uuid4().hex}"
    type(s3)().call_s3("create_bucket", Bucket=name)
    yield f"s3://{name}"
    type(s3).clear_instance_cache()
