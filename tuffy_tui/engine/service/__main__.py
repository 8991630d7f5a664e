"""The entry point of the service. Its arguments are its socket's path and descriptor, and the folder for logs."""

import os
import sys

if __name__ == "__main__" and sys.platform != "win32":
    if os.fork():  # The service is then nobody's child, so it outlives its first client and leaves it no zombie.
        os._exit(0)

    import asyncio
    import socket
    from pathlib import Path

    from tuffy_tui.engine.service.broker import Broker

    address, descriptor, logs = sys.argv[1:]
    asyncio.run(Broker(Path(address), Path(logs)).run(socket.socket(fileno=int(descriptor))))
