"""Finding probes on the local network by mDNS. Nothing learnt this way is trusted."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from zeroconf import IPVersion, ServiceBrowser, ServiceInfo, ServiceStateChange, Zeroconf

SERVICE = "_dermacube._tcp.local."
_MOST = 32
_RESOLVE_MS = 2000


@contextmanager
def browsing() -> Iterator[Callable[[], list[str]]]:
    """Gives a function for the addresses found so far."""
    found, lock = dict[str, None](), threading.Lock()

    def note(zeroconf: Zeroconf, name: str, state_change: ServiceStateChange, **_: str) -> None:
        gone = state_change is ServiceStateChange.Removed
        if not gone and (info := zeroconf.get_service_info(SERVICE, name, _RESOLVE_MS)):
            with lock:
                for address in info.parsed_addresses(IPVersion.V4Only)[: _MOST - len(found)]:
                    found[f"tcp://{address}:{info.port}"] = None

    def addresses() -> list[str]:
        with lock:
            # Every probe has the direct cable's address, so that is the last resort.
            return sorted(found, key=lambda address: "//169.254." in address)

    with Zeroconf() as zeroconf, ServiceBrowser(zeroconf, SERVICE, handlers=[note]):
        yield addresses


@contextmanager
def announcing(name: str, address: str) -> Iterator[None]:
    """For a simulated probe. A real one is announced by the Pi's avahi."""
    place = urlsplit(address)
    ip = place.hostname or ""
    with Zeroconf([ip]) as zeroconf:
        zeroconf.register_service(
            ServiceInfo(
                SERVICE,
                f"{name}.{SERVICE}",
                place.port,
                server=f"{name}.local.",
                parsed_addresses=[ip],
            )
        )
        yield
