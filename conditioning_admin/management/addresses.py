"""Where the dashboard listens, and how people reach it."""

import errno
import ipaddress
import os
import socket

import ifaddr
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
_VIRTUAL = ("docker", "br-", "veth", "virbr", "hyper-v", "virtualbox", "vmware")


def claim(host: str, port: int) -> str:
    """The IP address to bind. Granian shares a busy port silently, so it is tried here first."""
    if not 0 < port < 65536:
        raise ImproperlyConfigured(f"--port is {port}. Choose a number from 1 to 65535.")
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            if os.name == "posix":  # On Windows, this option would allow a busy port.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            return str(probe.getsockname()[0])
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            message = f"Port {port} is in use. Stop the program that has it, or choose another with --port."
        elif number == errno.EACCES:
            message = f"You are not allowed to listen on port {port}. Choose another with --port."
        else:
            message = f"{host!r} is not an address of this machine. Use --host 127.0.0.1 or --host 0.0.0.0."
        raise ImproperlyConfigured(message) from None


def host_names(host: str, address: str) -> list[str]:
    """The names that reach a server bound there, the one to hand out first."""
    if ipaddress.ip_address(address).is_unspecified:
        return [*_lan_addresses(), DEFAULT_HOST]
    if ":" in address:
        return [f"[{address}]"]
    return [host.lower()]


def _lan_addresses() -> list[str]:
    """This machine's IPv4 addresses, starting with the one that a phone is likeliest to reach.

    Real adapters come before virtual ones, and home networks before others.
    """
    rank_of = {}
    for adapter in ifaddr.get_adapters():
        is_virtual = adapter.nice_name.lower().startswith(_VIRTUAL)
        for found in adapter.ips:
            address = found.ip  # An IPv6 address is a tuple.
            if isinstance(address, str) and not address.startswith(("127.", "169.254.")):
                is_home_network = address.startswith("192.168.")
                rank_of[address] = (is_virtual, not is_home_network, address)
    return sorted(rank_of, key=lambda address: rank_of[address])


def remember(url: str) -> None:
    """Keeps the address that is being served, for `site_url`."""
    (settings.DATA_DIR / "address").write_text(url, encoding="utf-8")


def site_url() -> str:
    """For a link printed by a command, which has no request to ask."""
    if settings.BASE_URL:
        return settings.BASE_URL
    file = settings.DATA_DIR / "address"
    if file.exists() and (last_served := file.read_text(encoding="utf-8")):
        return last_served
    return f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
