"""A model on loopback that follows scripts, in the protocols of Anthropic, OpenAI (Responses) and Gemini.

A conversation follows the script that its prompt names, as in "SCRIPT:main". A script is a generator function: it
yields a Call or a list of them, and is sent the text that the program then adds to the conversation.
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


def anthropic(calls, number):
    blocks = [({"type": "tool_use", "id": f"toolu_{number}_{index}", "name": call.tool, "input": {}},
               {"type": "input_json_delta", "partial_json": json.dumps(call.input)})
              for index, call in enumerate(calls)]
    usage = {"input_tokens": 1, "output_tokens": 1}
    yield {"type": "message_start", "message": {"id": f"msg_{number}", "type": "message", "role": "assistant",
                                                "model": "scripted", "content": [], "usage": usage}}
    for index, (block, delta) in enumerate(blocks or [({"type": "text", "text": ""},
                                                       {"type": "text_delta", "text": DONE})]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def openai(calls, number):
    items = [{"call_id": f"call_{number}_{index}", "name": call.tool,
              **({"namespace": call.namespace} if call.namespace else {}),
              **({"type": "custom_tool_call", "input": call.input} if isinstance(call.input, str) else
                 {"type": "function_call", "arguments": json.dumps(call.input)})} for index, call in enumerate(calls)]
    items = items or [{"type": "message", "role": "assistant",
                       "content": [{"type": "output_text", "text": DONE, "annotations": []}]}]
    response = {"id": f"resp_{number}", "created_at": 1, "model": "scripted", "output": []}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items):
        item.update(id=f"item_{number}_{index}", status="completed")
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": {
        **response, "status": "completed", "output": items,
        "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}}


def gemini(calls, _):
    parts = [{"functionCall": {"name": call.tool, "args": call.input}} for call in calls] or [{"text": DONE}]
    yield {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


PROTOCOLS = {"messages": anthropic, "input": openai, "contents": gemini}


def is_the_models(turn):
    return turn.get("role") in ("assistant", "model") or turn.get("type", "").endswith("_call")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        field = next((field for field in PROTOCOLS if field in request), None)
        if not field or "count" in self.path:
            return self.send_error(404)
        step = self.server.next_step(request, request[field]) or []
        events = PROTOCOLS[field]([step] if isinstance(step, Call) else step, next(self.server.numbers))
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

    def next_step(self, request, turns):
        names = re.findall(r"SCRIPT:(\w+)", texts(list(itertools.takewhile(lambda t: not is_the_models(t), turns))))
        # A request without tools asks for a title or the like.
        if not names or not request.get("tools"):
            return None
        name = names[-1]
        news = texts(list(itertools.takewhile(lambda turn: not is_the_models(turn), reversed(turns))))
        try:
            if name in self.running:
                print(f"{name} reads: {news[:600]!r}")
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
