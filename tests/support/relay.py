"""An engine that passes the shell's pipes on to a test, over one local connection for each direction."""

import os
import socket
import threading
from contextlib import suppress


def connect():
    connection = socket.create_connection(("127.0.0.1", int(os.environ["TEST_PORT"])))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection


def pass_replies(connection):
    with suppress(OSError), connection, open(0, "rb") as pipe:
        while data := pipe.read1(1 << 20):
            connection.sendall(data)


def pass_requests(connection):
    with suppress(OSError), connection, open(1, "wb") as pipe:
        while data := connection.recv(1 << 20):
            pipe.write(data)
            pipe.flush()


replies = threading.Thread(target=pass_replies, args=(connect(),))
replies.start()
pass_requests(connect())
replies.join()
os._exit(0)
