"""Loopback servers for the tests: Debian's docker-registry, and a stub for what it cannot do."""

import hashlib
import json
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.support import free_port, needs

OCI = "application/vnd.oci.image"


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry:
    """A running docker-registry, and the means to publish small images to it."""

    def __init__(self, host, folder, client):
        self.host, self.folder, self.client = host, folder, client

    def push(self, repository, *tags, labels=None, env=None, created=None, platforms=None, layer=None):
        """Publish one image under each tag, and return its digest. With platforms, it is an index."""
        manifests = []
        for architecture in platforms or ["amd64"]:
            config = {
                "architecture": architecture,
                "os": "unknown" if architecture == "unknown" else "linux",
                "created": created,
                "author": tags[0],
                "config": {"Labels": None if architecture == "unknown" else labels, "Env": env},
            }
            if layer:
                config["rootfs"] = {"type": "layers", "diff_ids": [digest_of(layer)]}
            body = {"config": self._upload(repository, "config", json.dumps(config).encode()), "layers": []}
            if layer:
                tar = {"mediaType": f"{OCI}.layer.v1.tar"}
                body["layers"] = [self._upload(repository, "layer", layer) | tar]
            entry = self._put(repository, "manifest", body, () if platforms else tags)
            manifests.append(entry | {"platform": {"architecture": architecture, "os": config["os"]}})
        if platforms:
            return self._put(repository, "index", {"manifests": manifests}, tags)["digest"]
        return manifests[0]["digest"]

    def untag(self, repository, tag):
        """Delete a tag and keep its manifest, as Docker Hub does. This version's API cannot."""
        shutil.rmtree(self.folder / "docker/registry/v2/repositories" / repository / "_manifests/tags" / tag)

    def _upload(self, repository, kind, blob):
        upload = self.client.post(f"/v2/{repository}/blobs/uploads/").headers["location"]
        self.client.put(f"{upload}&digest={digest_of(blob)}", content=blob).raise_for_status()
        return _descriptor(kind, blob)

    def _put(self, repository, kind, body, tags):
        media_type = f"{OCI}.{kind}.v1+json"
        content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **body}).encode()
        for name in tags or [digest_of(content)]:
            url = f"/v2/{repository}/manifests/{name}"
            self.client.put(url, content=content, headers={"Content-Type": media_type}).raise_for_status()
        return _descriptor(kind, content)


def _descriptor(kind, content):
    return {"mediaType": f"{OCI}.{kind}.v1+json", "digest": digest_of(content), "size": len(content)}


@contextmanager
def docker_registry(folder, storage=None, auth=None, tls=None):
    binary, host = needs("docker-registry"), f"127.0.0.1:{free_port()}"
    storage = storage or folder / "data"
    config = {
        "version": "0.1",
        "log": {"level": "error"},
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        "http": {"addr": host, **({"tls": tls} if tls else {})},
        **({"auth": auth} if auth else {}),
    }
    (folder / "registry.json").write_text(json.dumps(config))
    with (folder / "registry.log").open("w") as log:
        process = subprocess.Popen([binary, "serve", folder / "registry.json"], stdout=log, stderr=log)
    try:
        with httpx.Client(base_url=f"http://{host}", trust_env=False, timeout=30) as client:
            deadline = time.monotonic() + 30
            while True:
                try:
                    client.get("/v2/")
                    break
                except httpx.TransportError:
                    assert process.poll() is None, (folder / "registry.log").read_text()
                    assert time.monotonic() < deadline
                    time.sleep(0.03)
            yield Registry(host, storage, client)
    finally:
        process.kill()
        process.wait()


@contextmanager
def stub(respond):
    """Serve `respond(request) -> (status, headers, body)`. A body is bytes, a dict, or chunks."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            url = urlsplit(self.path)
            sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            request = SimpleNamespace(
                method=self.command,
                path=url.path,
                query=dict(parse_qsl(url.query)),
                form=dict(parse_qsl(sent)),
                headers=self.headers,
            )
            requests.append(request)
            status, headers, body = respond(request)
            body = json.dumps(body).encode() if isinstance(body, dict) else body
            try:
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for chunk in [] if self.command == "HEAD" else [body] if isinstance(body, bytes) else body:
                    self.wfile.write(chunk)
            except ConnectionError:
                pass

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield SimpleNamespace(host=f"127.0.0.1:{server.server_port}", requests=requests)
    finally:
        server.shutdown()
        server.server_close()
