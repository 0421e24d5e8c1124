"""Serves a peer's viewer on the loopback address: `python peer_server.py PEER --port=N`.

It runs in the peers' own environment, so it imports nothing of ours.
"""

import sys

LOOPBACK = "127.0.0.1"
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_SENDS = ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg")


def refuse_other_hosts(event, arguments):
    """An audit hook: Python calls it before the system call, which an error prevents."""
    if event in _LOOKUPS:
        host = arguments[0]
    elif event in _SENDS and arguments[1] is not None:
        host = arguments[1][0]
    else:
        return
    if host != LOOPBACK:
        raise PermissionError(f"the benchmark allows only {LOOPBACK}, not {host!r}")


def serve_netron(port):
    import netron

    netron.start(address=(LOOPBACK, port), browse=False)
    netron.wait()


def serve_model_explorer(port):
    from model_explorer import server

    # It has no option to leave out its version check.
    server._get_latest_version_from_repo = lambda _: "0"
    server.start(LOOPBACK, port, no_open_in_browser=True, extensions=["model_explorer_onnx"])


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
    _peer, _port = sys.argv[1:]
    {"netron": serve_netron, "model_explorer": serve_model_explorer}[_peer](
        int(_port.removeprefix("--port="))
    )
