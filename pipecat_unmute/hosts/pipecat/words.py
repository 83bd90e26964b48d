"""Tells the caller's messages from those that the app or Pipecat wrote under the `user` role."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import Enum, auto
from typing import Any

from pipecat.frames.frames import (
    Frame,
    LLMContextUserTurnFrame,
    LLMMessagesAppendFrame,
    LLMMessagesUpdateFrame,
    LLMRunFrame,
)
from pipecat.processors.frameworks.rtvi import RTVISendTextFrame

from pipecat_unmute.hosts.pipecat.signatures import for_the_rules
from pipecat_unmute.hosts.pipecat.turns import role_of
from pipecat_unmute.hosts.pipecat.wiring import Wiring
from pipecat_unmute.model import Recap

_ROLES = ("user", "system", "developer")
# A message that is this much like one that vanished is an edit of it, such as a redaction.
_ALIKE = 0.6
_COMPARED_CHARS = 300


class _Kind(Enum):
    NEW_WORDS = auto()
    WORDS = auto()
    STANDING = auto()
    # A one-off prompt, before and after the turn that it asked for.
    PROMPT = auto()
    USED_PROMPT = auto()


@dataclass(eq=False)
class _Entry:
    message: Any
    kind: _Kind
    stand_ins: list[Any] = field(default_factory=list)

    @property
    def is_callers(self) -> bool:
        return self.kind in (_Kind.NEW_WORDS, _Kind.WORDS)

    def shown(self) -> list[Any]:
        """What the rules get for it. They know a message by its identity, so that is kept."""
        if self.is_callers or role_of(self.message) != "user":
            return [self.message]
        fresh = _as_the_apps(self.message)
        if self.kind is _Kind.STANDING:
            # It may be Pipecat's summary of the call, which a step's `history` must limit.
            fresh = [Recap(message) for message in fresh]
        if fresh != self.stand_ins:
            self.stand_ins = fresh
        return self.stand_ins


class CallerWords:
    """Follows who wrote each message, and gives the rules the conversation as it really went."""

    def __init__(self, wiring: Wiring) -> None:
        self._context = wiring.user.context
        self._takes_speech = wiring.has_stt
        self._has_tts = wiring.has_tts
        self._entries: dict[int, _Entry] = {}
        # What frames have told of messages that are not sorted yet.
        self._announced: dict[int, _Entry] = {}
        self._history: Sequence[Any] = ()
        self._typed: list[str] = []
        self._last_typed_id = -1
        self._seen: dict[int, Any] = {}
        self._has_had_turn = False
        self.turn_is_coming = False
        wiring.user.add_event_handler("on_before_process_frame", self._reached_user)
        wiring.user.add_event_handler("on_before_push_frame", self._spoken)
        wiring.assistant.add_event_handler("on_before_process_frame", self._reached_assistant)

    def interrupted(self) -> None:
        """The LLM's queue was emptied, with any context frame in it."""
        self.turn_is_coming = False

    def typed(self, _: object, frame: Frame) -> None:
        """Note a client's text. RTVI sends this frame just behind the message itself."""
        if isinstance(frame, RTVISendTextFrame) and frame.id > self._last_typed_id:
            self._last_typed_id = frame.id
            self._typed.append(frame.text)
            self.turn_is_coming = True

    def read(self, messages: Sequence[Any], unfinished: Sequence[Any] = ()) -> list[Any]:
        """The messages for the rules. `unfinished` adds the words of a turn that is still open."""
        self._sort(messages)
        shown: list[Any] = []
        is_answered = bool(unfinished)
        for message in reversed(messages):
            entry = self._entries.get(id(message))
            if entry is None:
                shown.append(message)
            elif not (entry.kind is _Kind.USED_PROMPT and is_answered):
                shown += reversed(entry.shown())
            is_answered |= entry.is_callers if entry else _is_reply(message)
        return for_the_rules([*reversed(shown), *unfinished])

    def take(self, messages: Sequence[Any]) -> tuple[list[Any], int]:
        """The messages for a turn, and how many of them are the caller's new words."""
        shown = self.read(messages)
        new = [e for e in self._entries.values() if e.kind is _Kind.NEW_WORDS]
        for entry in new:
            entry.kind = _Kind.WORDS
        for entry in self._entries.values():
            if entry.kind is _Kind.PROMPT:
                entry.kind = _Kind.USED_PROMPT
                if not new:
                    # Speech that was playing when the prompt came is written after it.
                    own = {id(message) for message in entry.shown()}
                    shown.sort(key=lambda message: id(message) in own)
        self._has_had_turn = True
        self.turn_is_coming = False
        return shown, len(new)

    @property
    def _is_voice_call(self) -> bool:
        return self._takes_speech or self._has_tts

    def _sort(self, messages: Sequence[Any]) -> None:
        """Give each new message an entry. A copy of a known message takes over that one's."""
        present = {id(message): message for message in messages}
        gone = [entry for key, entry in self._entries.items() if key not in present]
        had_words = any(entry.is_callers for entry in self._entries.values())
        entries: dict[int, _Entry] = {}
        unknown: list[int] = []
        for index, message in enumerate(messages):
            if role_of(message) in _ROLES:
                key = id(message)
                entry = self._entries.get(key) or self._announced.pop(key, None)
                if entry := entry or self._original(message, gone):
                    entry.message = message
                    entries[key] = entry
                else:
                    unknown.append(index)
        is_rewritten = had_words and not any(entry.is_callers for entry in entries.values())
        for index in unknown:
            later = messages[index + 1 :]
            is_appended = not (is_rewritten or any(id(m) in self._seen for m in later))
            kind = self._kind_of(messages[index], later, is_appended=is_appended)
            entries[id(messages[index])] = _Entry(messages[index], kind)
        self._entries = {key: entries[key] for key in present if key in entries}
        self._seen = present
        self._history = ()
        self._claim_typed()

    def _claim_typed(self) -> None:
        """A message that a client typed is the caller's, whatever it was first taken for."""
        for entry in reversed(self._entries.values()):
            is_fresh = entry.kind in (_Kind.PROMPT, _Kind.STANDING, _Kind.NEW_WORDS)
            if self._typed and is_fresh and entry.message.get("content") in self._typed:
                self._typed.remove(entry.message["content"])
                entry.kind = _Kind.NEW_WORDS

    def _original(self, message: Any, gone: list[_Entry]) -> _Entry | None:
        """The entry of the message that this one copies or edits. Copies keep their order."""
        same_role = [entry for entry in gone if role_of(entry.message) == role_of(message)]
        found = next((e for e in same_role if _text(e.message) == _text(message)), None)
        if not found and self._takes_speech:
            found = next((e for e in same_role if _is_edit(message, e)), None)
        if found:
            del gone[: gone.index(found) + 1]
        return found

    def _kind_of(self, message: Any, later: Sequence[Any], *, is_appended: bool) -> _Kind:
        """Whose a message is when it was put straight into the context."""
        if role_of(message) != "user":
            return _Kind.STANDING
        if not self._takes_speech and any(message is sent for sent in self._history):
            return _Kind.WORDS if any(map(_is_reply, later)) else _Kind.NEW_WORDS
        if not isinstance(message.get("content"), str) and _media(message):
            return _Kind.STANDING
        if is_appended and not self._is_voice_call:
            # Any app may append a message to start the call.
            return _Kind.NEW_WORDS if self._has_had_turn else _Kind.WORDS
        # An earlier conversation comes with its replies, which a summary or a prompt does not.
        after = next((m for m in later if role_of(m) != "user" or id(m) in self._seen), None)
        is_loaded = role_of(after) == "assistant" and id(after) not in self._seen
        return _Kind.WORDS if is_loaded else _Kind.STANDING

    def _announce(self, message: Any, kind: _Kind) -> None:
        if role_of(message) not in _ROLES:
            return
        # An app may send the same object each time that the caller is idle.
        self._entries.pop(id(message), None)
        self._announced[id(message)] = _Entry(message, kind)
        self.turn_is_coming |= kind is _Kind.NEW_WORDS

    def _reached_user(self, source: object, frame: Frame) -> None:
        self.typed(source, frame)
        if isinstance(frame, LLMMessagesAppendFrame):
            apps = _Kind.PROMPT if frame.run_llm else _Kind.STANDING
            for message in frame.messages:
                is_typed = role_of(message) == "user" and not self._is_voice_call
                self._announce(message, _Kind.NEW_WORDS if is_typed else apps)
        elif isinstance(frame, LLMMessagesUpdateFrame):
            self._history = list(frame.messages)
        elif isinstance(frame, LLMRunFrame) and self._has_had_turn:
            self._note_prompt()

    def _note_prompt(self) -> None:
        """A message that the app added just before it asked for a reply is a one-off prompt."""
        messages = self._context.messages
        # A context that was replaced as a whole ends on its standing instructions.
        is_extended = self._seen.keys() <= {id(message) for message in messages}
        if messages and is_extended and id(messages[-1]) not in self._seen:
            self._sort(messages)
            entry = self._entries.get(id(messages[-1]))
            if entry and entry.kind is _Kind.STANDING and not _media(entry.message):
                entry.kind = _Kind.PROMPT

    def _reached_assistant(self, _: object, frame: Frame) -> None:
        if isinstance(frame, LLMMessagesAppendFrame):
            for message in frame.messages:
                self._announce(message, _Kind.PROMPT if frame.run_llm else _Kind.STANDING)

    def _spoken(self, _: object, frame: Frame) -> None:
        if isinstance(frame, LLMContextUserTurnFrame) and not frame.speculation:
            self._takes_speech = True
            # It is sent both ways, and only the first of the pair counts.
            sibling = frame.broadcast_sibling_id
            if not sibling or frame.id < sibling:
                self._announce(self._context.messages[-1], _Kind.NEW_WORDS)
                self._sort(self._context.messages)


def _is_reply(message: Any) -> bool:
    return role_of(message) == "assistant" and bool(message.get("content"))


def _text(message: Any) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return " ".join(part["text"] for part in content if "text" in part)


def _media(message: Any) -> list[Any]:
    content = message.get("content")
    return [part for part in content if "text" not in part] if isinstance(content, list) else []


def _is_edit(message: Any, entry: _Entry) -> bool:
    old = _text(entry.message)
    new = _text(message)
    if entry.kind is _Kind.NEW_WORDS and old in new:
        # A processor has added to the caller's words, as retrieval does.
        return True
    return SequenceMatcher(None, old[:_COMPARED_CHARS], new[:_COMPARED_CHARS]).ratio() >= _ALIKE


def _as_the_apps(message: Any) -> list[Any]:
    """A `user` message's words under the `developer` role. Providers take media only as `user`."""
    text = _text(message)
    shown: list[Any] = [{"role": "developer", "content": text}] if text else []
    if media := _media(message):
        shown.append({"role": "user", "content": media})
    return shown
