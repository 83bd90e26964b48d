"""Turns LiveKit's chat items into the OpenAI chat messages that the rules use, and back."""

from collections.abc import Iterator, Mapping

from livekit.agents import llm

from pipecat_unmute.model import Json, ModelRequest, call_message, result_message


class RequestContext(llm.ChatContext):
    """The context of one request, with the request that it was made from.

    Args:
        extras: By call id, what the provider wants back with each of its calls.
    """

    def __init__(self, request: ModelRequest, extras: Mapping[str, Json]) -> None:
        system = llm.ChatMessage(role="system", content=[request.system])
        items = [item for message in request.messages for item in _items_of(message, extras)]
        # Some providers know a result by its tool's name.
        names = {item.call_id: item.name for item in items if item.type == "function_call"}
        for item in items:
            if item.type == "function_call_output":
                item.name = names.get(item.call_id, "")
        super().__init__([system, *items])
        self.request = request


def message_of(item: llm.ChatItem) -> Json | None:
    """An item as a message, unless it is empty or only LiveKit's own record of something."""
    match item:
        case llm.FunctionCall():
            return call_message(item.call_id, item.name, item.arguments)
        case llm.FunctionCallOutput():
            return result_message(item.call_id, item.output)
        case llm.ChatMessage():
            text = item.text_content or ""
            media = [{"media": p} for p in item.content if isinstance(p, llm.ImageContent)]
            if media:
                return {"role": item.role, "content": [{"type": "text", "text": text}, *media]}
            return {"role": item.role, "content": text} if text.strip() else None
    return None


def _items_of(message: Json, extras: Mapping[str, Json]) -> Iterator[llm.ChatItem]:
    role = message["role"]
    content = message.get("content")
    if role == "tool":
        call_id = message["tool_call_id"]
        yield llm.FunctionCallOutput(call_id=call_id, output=content or "", is_error=False)
    elif content:
        parts = [content] if isinstance(content, str) else map(_part_of, content)
        # Each LiveKit plugin knows how to send a late system message. Not all servers take
        # the developer role.
        yield llm.ChatMessage(
            role="system" if role == "developer" else role, content=[*filter(None, parts)]
        )
    for call in message.get("tool_calls", ()):
        yield llm.FunctionCall(
            call_id=call["id"], extra=extras.get(call["id"], {}), **call["function"]
        )


def _part_of(part: Json) -> llm.ChatContent:
    content: llm.ChatContent = part.get("media") or part["text"]
    return content
