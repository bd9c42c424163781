"""A stand-in for the models of OpenAI, Google and Anthropic, which records its requests and plays a script."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

ANSWER = "The stand-in has answered."


class Call(NamedTuple):
    tool: str
    arguments: dict
    namespace: str | None = None


class Listener(ThreadingHTTPServer):
    """Serves on loopback for the length of a `with`."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Refusing(BaseHTTPRequestHandler):
    def refuse(self):
        self.server.requests.append(self.requestline)
        self.send_error(403)

    do_CONNECT = do_GET = do_HEAD = do_POST = refuse


class Model(Listener):
    """Makes the calls in `script`, one for each request, and then says `ANSWER`."""

    def __init__(self):
        super().__init__(_Answering)
        self.script = []


class _Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = re.split("[/:]", self.path.partition("?")[0])[-1]
        if route in _FORMS:
            self.server.requests.append(request)
            call = self.server.script.pop(0) if self.server.script else None
            body = self._begin("text/event-stream")
            for event in _FORMS[route](call, uuid.uuid4().hex):
                name = f"event: {event['type']}\n" if "type" in event else ""
                body.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        elif route == "generateContent":  # Gemini CLI does not stream a summary
            self._begin("application/json").write(json.dumps(next(_google(None, ""))).encode())
        else:
            self.send_error(404)

    def _begin(self, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        return self.wfile


def _openai(call, key):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    if call:
        item = {"type": "function_call", "call_id": key, "name": call.tool, "namespace": call.namespace}
        item["arguments"] = json.dumps(call.arguments)
    yield {"type": "response.created", "response": {"id": key}}
    yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": 100, "output_tokens": 1, "total_tokens": 101}
    yield {"type": "response.completed", "response": {"id": key, "usage": usage}}


def _google(call, key):
    part = {"functionCall": {"id": key, "name": call.tool, "args": call.arguments}} if call else {"text": ANSWER}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 50_000}}


def _anthropic(call, key):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
    if call:
        block = {"type": "tool_use", "id": key, "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": key, "type": "message", "role": "assistant", "model": "stand-in", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


_FORMS = {"responses": _openai, "streamGenerateContent": _google, "messages": _anthropic}
