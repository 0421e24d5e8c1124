"""The engine's process: `python child.py RUNTIME PATH...`. It imports nothing of ours.

A message is a word and a body. Each request on stdin gets one answer on stdout, `done` or `failed`.
"""

import json
import os
import queue
import sys
import threading
import zlib
from collections.abc import Callable
from typing import IO, Any, NamedTuple

# Deeply nested groups need more than QuickJS's default, and a main thread has 8 MB.
_QUICKJS_STACK = 6 << 20


class Message(NamedTuple):
    word: str
    body: bytes = b""


def send(pipe: IO[bytes], message: Message) -> None:
    for part in (f"{message.word} {len(message.body)}\n".encode(), message.body):
        rest = memoryview(part)
        while rest:
            rest = rest[pipe.write(rest) :]


def receive(pipe: IO[bytes]) -> Message:
    header = pipe.readline()
    if not header:
        raise EOFError
    word, size = header.decode().split()
    body = bytearray()
    while len(body) < int(size):
        part = pipe.read(min(int(size) - len(body), 1 << 16))
        if not part:
            raise EOFError
        body += part
    return Message(word, bytes(body))


def _context(runtime: str) -> Any:
    if runtime == "v8":
        from py_mini_racer import MiniRacer

        return MiniRacer()
    import quickjs

    context = quickjs.Context()
    context.set_max_stack_size(_QUICKJS_STACK)
    return context


class _Server:
    entry: Callable[[str, str], str]

    def __init__(self, runtime: str) -> None:
        self.context = _context(runtime)

    def answer(self, request: Message) -> bytes:
        match request.word:
            case "load":
                self.entry = self.context.eval(request.body.decode())
                return b""
            case "open":
                return self.entry("open", f"[{zlib.decompress(request.body).decode()}]").encode()
            case "rasterize":
                import resvg_py

                return bytes(resvg_py.svg_to_bytes(**json.loads(request.body)))
            case "typeset":
                import typst

                options = json.loads(request.body)
                return bytes(typst.compile(options.pop("source").encode(), **options))
            case name:
                return self.entry(name, request.body.decode()).encode()


def _listen(requests: "queue.SimpleQueue[Message]") -> None:
    """The pipe closes however the parent ends, and this ends with it, even in the middle of a job."""
    try:
        while True:
            requests.put(receive(sys.stdin.buffer))
    finally:
        os._exit(0)


def _serve(runtime: str, answers: IO[bytes]) -> None:
    requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    server = _Server(runtime)
    while True:
        request = requests.get()
        try:
            answer = Message("done", server.answer(request))
        except Exception as error:
            answer = Message("failed", str(error).encode(errors="replace"))
        send(answers, answer)


def _main(runtime: str, *search_path: str) -> None:
    sys.path[:] = search_path
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    if sys.platform != "win32":
        import resource

        # V8 aborts where it cannot start, which would leave a core file in the user's folder.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        _serve(runtime, answers)
    finally:
        # An orderly exit would wait for the runtime's threads.
        os._exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
