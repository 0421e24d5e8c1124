"""Starts the engine's process, talks to it, and replaces it when it has been stopped."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import IO, Any, cast

from opscope.export.engine import child
from opscope.export.engine.child import Message
from opscope.ir import OpscopeError
from opscope.ir.errors import printable

# V8 is several times faster, but reserves a terabyte of addresses, which `ulimit -v` forbids.
RUNTIMES = ("v8", "quickjs")
# On Windows, Ctrl-C is noticed only between waits.
_WAIT_SECONDS = 0.05


class _StoppedError(Exception):
    """The process ended before it answered."""


class _Process:
    def __init__(self, runtime: str) -> None:
        # With no `site` it starts sooner, and our search path already has all that `site` would add.
        command = [sys.executable, "-S", child.__file__, runtime, *map(str, sys.path)]
        try:
            self.popen = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                # Buffered pipes have locks, which a fork may inherit while they are held.
                bufsize=0,
                # Ctrl-C goes to a whole process group, and an idle engine should outlive it.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise OpscopeError(f"cannot start the drawing engine's process: {error}") from None
        self.requests = cast(IO[bytes], self.popen.stdin)
        self.answers = cast(IO[bytes], self.popen.stdout)
        self.script: str | None = None
        # It holds one document at a time: the last that was asked about.
        self.document: bytes | None = None

    def exchange(self, request: Message) -> Message:
        answer: Future[Message] = Future()

        def converse() -> None:
            try:
                child.send(self.requests, request)
                answer.set_result(child.receive(self.answers))
            except (OSError, EOFError, ValueError):
                answer.set_exception(_StoppedError())
            except MemoryError as error:
                answer.set_exception(error)

        threading.Thread(target=converse, name="opscope engine", daemon=True).start()
        while not answer.done():
            wait([answer], _WAIT_SECONDS)
        return answer.result()

    def stop(self) -> None:
        self.popen.kill()
        self.popen.wait()
        self.close_pipes()

    def close_pipes(self) -> None:
        self.requests.close()
        self.answers.close()


class Engine:
    """`script` gives JavaScript whose value is a function of a call's name and its arguments as JSON."""

    def __init__(self, script: Callable[[], str], runtimes: tuple[str, ...] = RUNTIMES) -> None:
        self._script = script
        self._runtimes = runtimes
        self._lock = threading.Lock()
        self._process: _Process | None = None
        atexit.register(self._stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disown)

    def start(self) -> None:
        """Let the process start while the caller does other work. The first call reports any failure."""
        if self._lock.acquire(blocking=False):
            try:
                with suppress(OpscopeError):
                    self._running()
            finally:
                self._lock.release()

    def call(self, name: str, *arguments: Any, document: bytes | None = None) -> Any:
        return json.loads(self.ask(name, json.dumps(arguments).encode(), document))

    def ask(self, word: str, body: bytes, document: bytes | None = None) -> bytes:
        with self._lock:
            try:
                answer = self._answer(Message(word, body), document)
            except _StoppedError:
                raise OpscopeError(
                    f"the drawing engine stopped (exit code {self._stop()}), perhaps for lack of memory"
                ) from None
            except BaseException:
                # Ctrl-C, as a rule. The work ends here, and the next call gets a new process.
                self._stop()
                raise
        if answer.word == "failed":
            # V8 goes on to quote the bundle.
            reason = answer.body.decode().partition("\n")[0]
            raise OpscopeError(f"the drawing engine failed: {printable(reason, 1000)}")
        return answer.body

    def _answer(self, request: Message, document: bytes | None) -> Message:
        process = self._loaded()
        if document and document is not process.document:
            process.document = None
            opened = process.exchange(Message("open", document))
            if opened.word == "failed":
                return opened
            process.document = document
        return process.exchange(request)

    def _loaded(self) -> _Process:
        """A process that has the script, in the first runtime that can start here."""
        script = self._script()
        for runtime in self._runtimes:
            process = self._running(runtime)
            if process.script == script:
                return process
            with suppress(_StoppedError):
                loaded = process.exchange(Message("load", script.encode()))
                if loaded.word == "done":
                    process.script, process.document = script, None
                    return process
            self._stop()
        raise OpscopeError(
            "the drawing engine cannot start: it needs mini-racer or, where memory is limited, quickjs-ng"
        )

    def _running(self, runtime: str | None = None) -> _Process:
        if self._process and self._process.popen.poll() is not None:
            self._stop()
        self._process = self._process or _Process(runtime or self._runtimes[0])
        return self._process

    def _stop(self) -> int | None:
        process, self._process = self._process, None
        if process:
            process.stop()
        return process.popen.returncode if process else None

    def _disown(self) -> None:
        """After a fork, the process is the parent's, and its pipe must close when the parent ends."""
        process, self._process, self._lock = self._process, None, threading.Lock()
        if process:
            process.close_pipes()
            # Else `Popen` warns that it is still running.
            process.popen.returncode = 0
