"""The installed PgBouncer and nginx, each on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.cluster import unprivileged
from tests.support.processes import free_port


@contextmanager
def pgbouncer(cluster):
    """Gives its port. It has one connection to `tomodb`, so each client gets what the last one left."""
    port = free_port()
    configuration = f"""
[databases]
tomodb = host=127.0.0.1 port={cluster.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 1
"""
    files = {"pgbouncer.ini": configuration, "users": '"tomori" "bot-secret"\n'}
    with _running(["pgbouncer", "pgbouncer.ini"], files, port):
        yield port


@contextmanager
def nginx(port, location):
    """`location` is the text of a location block."""
    configuration = f"""
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        {location}
    }}
}}
"""
    command = ["nginx", "-p", "./", "-c", "nginx.conf", "-e", "stderr"]
    with _running(command, {"nginx.conf": configuration}, port):
        yield


@contextmanager
def _running(command, files, port):
    name, *arguments = command
    program = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if not program:
        pytest.skip(f"{name} is not installed (on Debian or Ubuntu: apt-get install {name})")
    with tempfile.TemporaryDirectory() as folder:
        for file_name, text in files.items():
            Path(folder, file_name).write_text(text, encoding="utf-8")
        process = subprocess.Popen([program, *arguments], cwd=folder, **unprivileged(folder))
        try:
            while not _is_listening(port):
                assert process.poll() is None, f"{name} did not start"
                time.sleep(0.02)
            yield
        finally:
            process.kill()
            process.wait()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
