"""What the commands that listen on a port have in common."""

import os
import signal
import socket

from lightning_vqa.errors import UserError

LOOPBACK = "127.0.0.1"


def check_port(host: str, port: int) -> None:
    """Refuse a port that cannot be had, before the model loads."""
    if not 1024 <= port <= 65535:
        raise UserError("Give a --port from 1024 to 65535.")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0].lower()
        raise UserError(f"Cannot listen on port {port}: {reason}. Choose another with --port.") from error


def stop_cleanly_when_terminated() -> None:
    """Both servers clean up after Ctrl-C, but not after the signal with which Docker and systemd stop them."""
    command = os.getpid()

    def stop(*_: object) -> None:
        raise KeyboardInterrupt if os.getpid() == command else SystemExit  # LitServe's forks inherit this.

    signal.signal(signal.SIGTERM, stop)
