"""The calls that are measured, and how the simulated provider answers each."""

import json
from dataclasses import dataclass, field

from harness import Call, call

CONNECTIONS = 64
SOURCE_LINE = '    if (total > limit) { report("over by " + (total - limit)); } // naïve check\n'


@dataclass(frozen=True)
class Case:
    title: str
    call: Call
    behaviour: dict[str, object] = field(default_factory=dict)
    # For slow calls: how long the load stays connected after its last request, so that none is cut short.
    tail_seconds: int = 0
    connections: int = CONNECTIONS
    # Whether the body has `NUMBER____`, for the load to make each call differ, so that none is a retry.
    varies: bool = False
    # Calls of the same wire format that take turns with the first.
    others: tuple[Call, ...] = ()

    @property
    def headers(self) -> list[str]:
        return ["anthropic-version: 2023-06-01"] if "/messages" in self.call.path else []

    @property
    def body(self) -> bytes:
        return encoded(self.call)


def encoded(request: Call) -> bytes:
    return json.dumps(request.body, separators=(",", ":"), ensure_ascii=False).encode()


def agent_call(size: int) -> Call:
    """A coding agent's turn of at least `size` bytes: instructions, tools, and a history of files that it has read."""
    parameters = {f"option_{n}": {"type": "string", "description": "Chooses what the tool acts on."} for n in range(6)}
    schema = {"type": "object", "properties": parameters, "required": ["option_0"]}
    description = "Does one thing to the project, and reports what happened.\n" * 15
    tools = [{"name": f"tool_{n}", "description": description, "input_schema": schema} for n in range(20)]
    instructions = "You are a careful engineer. Read the code before you change it.\n" * 150
    system = [{"type": "text", "text": instructions, "cache_control": {"type": "ephemeral"}}]
    messages: list[object] = [{"role": "user", "content": "Find out why the totals are wrong."}]
    request = call("messages", limit=32_000, system=system, tools=tools, messages=messages)
    length = len(encoded(request))
    while length < size:
        use_id = f"toolu_{len(messages):024}"
        use = {"type": "tool_use", "id": use_id, "name": "tool_0", "input": {"option_0": "src/totals.js"}}
        result = {"type": "tool_result", "tool_use_id": use_id, "content": SOURCE_LINE * 20}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
        length += len(encoded(Call("", messages[-2:]))) - 1
    return request


STREAM = call("chat", stream=True, stream_options={"include_usage": True})
EVENTS: dict[str, object] = {"output_tokens": 200, "events": 200}

SMALL = Case("200-byte call", call("chat", words=24))
AGENT = Case("100 KB agent call", agent_call(100_000))
BURST = Case("200 events at once", STREAM, EVENTS)
PACED = Case("200 events 5 ms apart", STREAM, EVENTS | {"event_gap_ms": 5}, tail_seconds=3)
