"""The sample of `make run`: it looks around its sandbox and writes a file."""

import getpass
import os
import socket
from pathlib import Path

interfaces = ", ".join(name for _, name in socket.if_nameindex())
print(f"Hello from process {os.getpid()} of {getpass.getuser()}, whose only network is {interfaces}.")
Path("squares.csv").write_text("".join(f"{n},{n * n}\n" for n in range(10)))
