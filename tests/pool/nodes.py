"""Nodes for a pool, and a way to hold them up."""

import socket
import socketserver
import threading
from contextlib import contextmanager
from dataclasses import dataclass

from support.wire import Wire


@dataclass
class Node:
    server: object
    wire: Wire

    def __str__(self):
        return "{}:{}".format(*self.server.address)


@contextmanager
def behind_barrier(node, barrier):
    """An address that leads to the node, but only once all of the barrier's parties have come."""

    def pump(source, sink):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            barrier.wait()
            with socket.create_connection(node.server.address) as upstream:
                requests = threading.Thread(target=pump, args=[self.request, upstream], daemon=True)
                requests.start()
                while data := upstream.recv(65536):
                    self.request.sendall(data)
                requests.join()

    with socketserver.TCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.handle_request, daemon=True).start()
        yield "{}:{}".format(*relay.server_address)
