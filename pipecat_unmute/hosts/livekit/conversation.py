"""The agent's chat context, as the rules read it."""

from collections.abc import Sequence
from typing import Any

from livekit.agents import Agent, llm

from pipecat_unmute.hosts.livekit.messages import message_of
from pipecat_unmute.model import Json, Recap


class Conversation:
    """Tells what was said from what the app wrote, and which of the caller's words are new.

    LiveKit puts each thing that was said in the session's history. What an app adds to the chat
    context, as retrieval does, never gets there.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._session = agent.session
        self._taken: set[str] = set()
        self._known: dict[str, Json] = {}

    @property
    def is_current(self) -> bool:
        """Whether the session is still this agent's."""
        return self._session.current_agent is self._agent

    @property
    def has_new_words(self) -> bool:
        """Whether the caller has said something that the rules have not been given."""
        return bool(self._new_words())

    def has_all_words_of(self, turn: llm.ChatContext) -> bool:
        """Whether the agent's own context has each user message that a turn's has."""
        kept = {item.id for item in self._agent.chat_ctx.items}
        return all(message.id in kept for message in turn.messages() if message.role == "user")

    def skip_earlier_words(self) -> None:
        """What the caller has said so far was said to another agent."""
        self._taken |= self._new_words()

    def read(
        self, turn: llm.ChatContext | None = None, *, is_unfinished: bool = False
    ) -> list[Any]:
        """The messages for the rules.

        Args:
            turn: The context of one turn, which the app may have changed for that turn alone.
            is_unfinished: Its last message is words that the caller may add to.
        """
        said = {item.id for item in self._session.history.items}
        items = self._items(turn, said)
        if is_unfinished:
            said.add(items[-1].id)
        messages = []
        has_begun = False
        for item in items:
            has_begun |= item.id in said and item.type == "message" and item.role == "user"
            if message := message_of(item):
                # An earlier conversation that the app loaded comes before this call's words.
                is_apps = has_begun and item.type == "message" and item.id not in said
                messages.append(self._same(item.id, _as_the_apps(message) if is_apps else message))
        return messages

    def take(self, turn: llm.ChatContext | None = None) -> tuple[list[Any], int]:
        """The messages for a turn, and how many of them are the caller's new words."""
        new = self._new_words()
        self._taken |= new
        return self.read(turn), len(new)

    async def add(self, items: Sequence[llm.ChatItem]) -> None:
        """Keep a tool's call and its result, where LiveKit keeps those that it runs."""
        self._session.history.insert(items)
        context = self._agent.chat_ctx.copy()
        context.insert(items)
        await self._agent.update_chat_ctx(context, exclude_invalid_function_calls=False)

    def _new_words(self) -> set[str]:
        said = self._session.history.messages()
        return {m.id for m in said if m.role == "user" and m.text_content} - self._taken

    def _items(self, turn: llm.ChatContext | None, said: set[str]) -> list[llm.ChatItem]:
        if turn is None:
            return list(self._agent.chat_ctx.items)
        # A speech or a tool may have ended since LiveKit copied the turn's context.
        context = turn.copy()
        present = {item.id for item in turn.items}
        newer = said - present - self._known.keys()
        context.insert([item for item in self._agent.chat_ctx.items if item.id in newer])
        return context.items

    def _same(self, item_id: str, message: Json) -> Json:
        """The rules know a message by its identity."""
        if self._known.get(item_id) != message:
            self._known[item_id] = message
        return self._known[item_id]


def _as_the_apps(message: Json) -> Json:
    is_text = isinstance(message["content"], str)
    if is_text and message["role"] in ("user", "assistant"):
        return Recap(role="developer", content=message["content"])
    return message
