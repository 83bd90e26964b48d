"""A host that a test works by hand, for orders of events that a pipeline seldom produces."""

from salon import TODAY, Booking, agent

from pipecat_unmute import CallState, CallTasks, ToolCall
from pipecat_unmute.steps.actions import Ask, Reply


class ManualHost:
    def __init__(self, *steps):
        self.state, self.messages = CallState(Booking), []
        self.tasks = CallTasks(agent(*steps), self.state, today=TODAY)
        self.caller("Book.")
        self.model(ToolCall("book"))
        self.tasks.played(self.model("The question?").speech)

    def caller(self, words):
        self.messages.append({"role": "user", "content": words})
        self.tasks.turn(self.messages)

    def model(self, *parts):
        ask = self.tasks.next()
        assert isinstance(ask, Ask)
        text = "".join(part for part in parts if isinstance(part, str))
        self.tasks.replied(ask, Reply(text, [p for p in parts if isinstance(p, ToolCall)]))
        return ask
