"""Stands between a client and the tests' server, to count, delay, hold back and lose what passes."""
import contextlib
import queue
import socket
import threading
import time

CLAIM = b"INSERT INTO axisfs.claims(key, tree, kind, path"


class Proxy:
    def __init__(self, port):
        self.target, self.delay, self.queries, self.sockets = port, 0, [], []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.refuses = False
        # A query with this in it reaches the server, and its answer is lost. Or it waits for `flowing`.
        self.loses = self.holds = None
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                try:
                    server = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    server = None
                if self.refuses or not server:
                    client.close()
                    continue
                self.sockets += [client, server]
                lost = threading.Event()
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    pieces = queue.SimpleQueue()
                    reading = source, pieces, source is client, lost
                    threading.Thread(target=self.read, args=reading, daemon=True).start()
                    threading.Thread(target=self.write, args=(sink, pieces), daemon=True).start()

    def read(self, source, pieces, asks, lost):
        partial = b""
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 20):
                if asks:
                    *whole, partial = (partial + piece).split(b"COMMIT\0")
                    self.queries += whole
                    if self.loses and self.loses in piece:
                        lost.set()
                if asks or not lost.is_set():
                    pieces.put((time.monotonic() + self.delay / 2, piece))
        pieces.put((0, b""))

    def write(self, sink, pieces):
        with contextlib.suppress(OSError):
            while True:
                due, piece = pieces.get()
                if due > time.monotonic():
                    time.sleep(max(due - time.monotonic(), 0))
                if self.holds is None or self.holds in piece:
                    self.flowing.wait()
                if not piece:
                    sink.shutdown(socket.SHUT_WR)
                    break
                sink.sendall(piece)

    def hold(self, only=None):
        """Nothing passes, or nothing that has `only` in it, until `resume`. Then it arrives after all."""
        self.holds = only
        self.flowing.clear()

    def cut(self):
        """Ends every connection, and takes no new one until `resume`."""
        self.refuses = True
        sockets, self.sockets = self.sockets, []
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def resume(self):
        self.refuses, self.loses = False, None
        self.flowing.set()

    def await_quiet(self, seconds=1.5):
        """Returns once no query has come for so long, and forgets them."""
        while True:
            self.queries = []
            time.sleep(seconds)
            if not self.queries:
                return

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()
        self.flowing.set()
