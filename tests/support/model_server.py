"""A model on loopback that follows scripts, in the protocols of Anthropic, OpenAI (Responses) and Gemini.

A conversation follows the script that its prompt names, as in "SCRIPT:main". A script is a generator function: it
yields a Call, and is sent the text that the program then adds to the conversation.
"""
import collections
import http.server
import itertools
import json
import re
import threading

# `input` is an object, or the text of a free-form tool.
Call = collections.namedtuple("Call", "tool input namespace", defaults=[None])
DONE = "finished"


def texts(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(texts, value))
    return value if isinstance(value, str) else ""


def anthropic(call, number):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [{"type": "message_start", "message": {"id": f"msg_{number}", "type": "message", "role": "assistant",
                                                  "model": "scripted", "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"}]


def openai(call, number):
    item = {"type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": DONE, "annotations": []}]}
    if call:
        item = {"call_id": f"call_{number}", "name": call.tool,
                **({"namespace": call.namespace} if call.namespace else {}),
                **({"type": "custom_tool_call", "input": call.input} if isinstance(call.input, str) else
                   {"type": "function_call", "arguments": json.dumps(call.input)})}
    item.update(id=f"item_{number}", status="completed")
    response = {"id": f"resp_{number}", "created_at": 1, "model": "scripted", "output": [item],
                "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}
    return [{"type": "response.created", "response": {**response, "output": []}},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response}]


def gemini(call, number):
    part = {"functionCall": {"id": f"call_{number}", "name": call.tool, "args": call.input}} if call else {"text": DONE}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


PROTOCOLS = {"messages": anthropic, "input": openai, "contents": gemini}


def is_the_models(turn):
    return turn.get("role") in ("assistant", "model") or turn.get("type", "").endswith("_call")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        field = next((field for field in PROTOCOLS if field in request), None)
        if not field or "count" in self.path:
            return self.send_error(404)
        events = PROTOCOLS[field](self.server.next_call(request, request[field]), next(self.server.numbers))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            kind = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{kind}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


class ModelServer(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.numbers = itertools.count()
        self.scripts, self.running, self.openings, self.finished, self.errors = {}, {}, {}, set(), []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, request, turns):
        names = re.findall(r"SCRIPT:(\w+)", texts(list(itertools.takewhile(lambda t: not is_the_models(t), turns))))
        # A request without tools asks for a title or the like.
        if not names or not request.get("tools"):
            return None
        name = names[-1]
        news = texts(list(itertools.takewhile(lambda turn: not is_the_models(turn), reversed(turns))))
        try:
            if name in self.running:
                return self.running[name].send(news)
            self.openings[name], self.running[name] = request, self.scripts[name]()
            return next(self.running[name])
        except StopIteration:
            self.finished.add(name)
        except Exception as error:
            self.errors.append(error)
        return None

    def close(self):
        self.shutdown()
        self.server_close()
