"""A loopback relay whose connections can be cut or stalled."""
import contextlib
import socket
import threading
import time


class Link:
    def __init__(self, far_port):
        self.far_port = far_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.silent_until = {}
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            near, _ = self.listener.accept()
            try:
                pair = (near, socket.create_connection(("127.0.0.1", self.far_port)))
            except ConnectionError:
                near.close()
                continue
            self.silent_until[pair] = 0
            for source, target in (pair, pair[::-1]):
                threading.Thread(target=self.carry, args=(pair, source, target), daemon=True).start()

    def carry(self, pair, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                while time.monotonic() < self.silent_until.get(pair, 0):
                    time.sleep(0.05)
                target.sendall(data)
        self.close(pair)

    def close(self, pair):
        self.silent_until.pop(pair, None)
        for end in pair:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def cut(self):
        """Like stall, it returns whether there was a connection to hit."""
        pairs = list(self.silent_until)
        for pair in pairs:
            self.close(pair)
        return bool(pairs)

    def stall(self, seconds):
        pairs = list(self.silent_until)
        self.silent_until.update(dict.fromkeys(pairs, time.monotonic() + seconds))
        return bool(pairs)
