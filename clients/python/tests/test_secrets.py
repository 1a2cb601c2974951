import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import hutch


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.keys.append(self.headers["X-Key"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.headers["X-Key"].encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.keys, served.at = [], f"127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


def test_jobs_and_sandboxes_use_a_secret_that_they_cannot_read(home, server):
    secrets = [{"name": "KEY", "value": "the-first-value", "hosts": [server.at]}]
    call = f'curl -s -H "X-Key: $KEY" http://{server.at}'
    placeholder = hutch.run(call, "bash", secrets=secrets).output
    assert placeholder.startswith("hutch-secret-KEY")
    with hutch.Sandbox.create("base", secrets=secrets, disk="64m") as sandbox:
        assert sandbox.commands.run(call).stdout == placeholder
        sandbox.set_secret("KEY", "the-second-value", server.at)
        assert sandbox.commands.run(call).stdout == placeholder

        async def replace():
            await (await hutch.AsyncSandbox.connect(sandbox.sandbox_id)).set_secret("KEY", "third-value", [server.at])

        asyncio.run(replace())
        sandbox.commands.run(call)
        with pytest.raises(hutch.InvalidJobError, match="does not allow"):
            sandbox.set_secret("KEY", "a-fourth-value", "other.invalid")
    assert server.keys == ["the-first-value", "the-first-value", "the-second-value", "third-value"]


@pytest.mark.parametrize(
    ("setting", "says"), [({"upstream_proxy": "socks5://127.0.0.1:1"}, "no HTTP proxy"), ({"ca_file": "none"}, "ca-file")]
)
def test_a_client_passes_the_network_settings_on(home, setting, says):
    with hutch.Client(**setting) as client, pytest.raises(hutch.InvalidJobError, match=says):
        client.run("print(1)")
