"""A stand-in for `vllm serve` that misbehaves on request. It is for faults, never for figures.

`--fault NAME` picks the misbehaviour. $FAKE_JOURNAL gets one JSON line for each start and each request.
"""

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CRASH_LOG = """\
ERROR 12-25 10:00:00 [utils.py:1] Failed to import Triton kernels. Error: No module named 'triton'
(EngineCore pid=7) ERROR 12-25 10:00:01 [core.py:9] EngineCore failed to start.
(EngineCore pid=7) ERROR 12-25 10:00:01 [core.py:9] Traceback (most recent call last):
(EngineCore pid=7) ERROR 12-25 10:00:01 [core.py:9]   File "core.py", line 9, in run
(EngineCore pid=7) ERROR 12-25 10:00:01 [core.py:9] torch.OutOfMemoryError: CUDA out of memory
(APIServer pid=6) RuntimeError: Engine core initialization failed. See root cause above.
"""
TEMPLATE_TOKENS = 5
STUBBORN = (
    "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(300)"
)

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("verb")
parser.add_argument("model")
parser.add_argument("--port", "--server-port", type=int)
parser.add_argument("--served-model-name")
parser.add_argument("--api-key")
parser.add_argument("--fault", default="")
parser.add_argument(
    "--fault-at", type=int, default=1, help="the number of requests in flight that sets it off"
)
parser.add_argument("--ttft", type=float, default=0)
parser.add_argument("--tpot", type=float, default=0.001)
parser.add_argument("--answer-tokens", type=int, help="where its answers end, unless told to go on")
parser.add_argument("--stubborn-child", action="store_true")
parser.add_argument("--hold", default="", help="it does not listen while this file exists")
args, _ = parser.parse_known_args()
lock = threading.RLock()
numbers = itertools.count(1)
state = {"flying": 0, "hits": 0, "dead": False}
seen = set()


def note(**facts):
    if path := os.environ.get("FAKE_JOURNAL"):
        with lock, open(path, "a") as journal:  # noqa: PTH123
            journal.write(json.dumps({"pid": os.getpid(), "at": time.time(), **facts}) + "\n")


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, body, status=200):
        self.send_response(status)
        if body == "":
            self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def event(self, body):
        if self.path.endswith("/chat/completions") and isinstance(body, dict):
            body = {"object": "chat.completion.chunk", **body}
        line = f"data: {body if isinstance(body, str) else json.dumps(body)}\n\n".encode()
        if args.fault == "odd-framing":
            for piece in (b": ping\r\n\r\n", line[:9].replace(b": ", b":"), line[9:].replace(b"\n", b"\r\n")):
                self.wfile.write(piece)
                time.sleep(0.001)
        else:
            self.wfile.write(line)

    def do_GET(self):
        if self.path == "/health":
            self.reply("", 503 if args.fault == "never-ready" else 200)
        elif self.path == "/v1/models":
            self.reply(
                {
                    "data": [
                        {
                            "id": "other/model"
                            if args.fault == "other-model"
                            else args.served_model_name or args.model
                        }
                    ]
                }
            )
        elif self.path == "/version":
            self.reply({"version": "9.9.9" if args.fault == "other-version" else "0.31.0"})
        elif self.path == "/metrics":
            self.reply(f'vllm:prefix_cache_hits_total{{engine="0"}} {state["hits"]:.1f}\n')
        else:
            self.reply({}, 404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if args.api_key and self.headers["Authorization"] != f"Bearer {args.api_key}":
            return self.reply({"error": "Unauthorized"}, 401)
        if self.path == "/tokenize":
            return self.reply({"tokens": [1, 2, 3, ord(body["messages"][0]["content"]), 4, 5]})
        with lock:
            state["flying"] += 1
            flying = state["flying"]
        self.complete(body, flying)
        return None

    def complete(self, body, flying):
        is_chat = "messages" in body
        prompt = body["messages"][0]["content"] if is_chat else body["prompt"]
        if isinstance(prompt, str):
            prompt = prompt.split()  # The tests' tokenizer has one token a word.
        tokens = body.get("max_tokens") or body["max_completion_tokens"]
        probe = len(prompt) == 4
        fault = args.fault if flying >= args.fault_at and not probe else ""
        if not probe:
            note(event="request", body=body, flying=flying, path=self.path)
            state["hits"] += len(prompt) * (tuple(prompt) in seen or fault == "cache-hits")
            seen.add(tuple(prompt))
        if fault == "stall" or args.fault == "hang":
            time.sleep(300)
        if fault == "die":
            print("RuntimeError: illegal memory access", flush=True)
            os._exit(0)
        if (fault == "refuse-half" and next(numbers) % 2) or (probe and args.fault == "dead-after" and seen):
            return self.reply({"error": "overloaded"}, 503)
        self.reply("")
        if is_chat:
            self.event({"choices": [{"delta": {"role": "assistant", "content": ""}}]})
        time.sleep(args.ttft)
        tokens = 1 if fault in ("one-token", "error-event") else tokens
        if args.answer_tokens and not body.get("ignore_eos"):
            tokens = min(tokens, args.answer_tokens)
        if fault == "held-back":
            time.sleep(args.tpot * tokens)
        step = 4 if fault == "bundled" else 1
        for sent in itertools.count() if fault == "endless" else range(0, tokens, step):
            time.sleep(args.tpot * bool(sent and fault != "held-back"))
            choice = {"delta": {"content": "w2 "}} if is_chat else {"text": '"error"'}
            self.event({"choices": [choice], "usage": None})
        with lock:
            state["flying"] -= 1
        if fault == "error-event":
            self.event({"error": {"message": "EngineCore died"}})
        elif fault == "garbage":
            self.event("{not json")
        elif fault != "no-usage":
            inputs = len(prompt) + (fault == "retokenized") + TEMPLATE_TOKENS * is_chat
            self.event({"choices": [], "usage": {"prompt_tokens": inputs, "completion_tokens": tokens}})
        if fault != "cut-short":
            self.event("[DONE]")
        return None


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass


children = []
if args.stubborn_child:
    # One stays in the process group, and one leaves it.
    for own_session in (False, True):
        child = subprocess.Popen(
            [sys.executable, "-c", STUBBORN], stdout=subprocess.PIPE, start_new_session=own_session
        )
        child.stdout.readline()
        children.append(child.pid)
signal.signal(signal.SIGTERM, lambda *_: (note(event="stop"), os._exit(0)))
note(
    event="start",
    argv=sys.argv[1:],
    env=dict(os.environ),
    children=children,
    files=[file.name for file in Path().iterdir()],
    group=os.getpgid(0),
)
print("token is", os.environ.get("HF_TOKEN"), flush=True)
if args.fault == "crash":
    print(CRASH_LOG, flush=True)
    sys.exit(0)
while args.hold and Path(args.hold).exists():
    time.sleep(0.05)
Server(("127.0.0.1", args.port), Handler).serve_forever()
