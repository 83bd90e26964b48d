"""The tools that each request offers, in Pipecat's form."""

import copy
import functools
from collections.abc import Collection, Iterable
from typing import Any, cast

from pipecat.adapters.llm.schemas.direct_function import DirectFunctionWrapper
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import FunctionCallParams

from pipecat_unmute.hosts.pipecat import private
from pipecat_unmute.hosts.pipecat.private import Handler
from pipecat_unmute.hosts.pipecat.quirks import Quirk, quirks_of
from pipecat_unmute.hosts.pipecat.side import RequestContext
from pipecat_unmute.hosts.pipecat.signatures import Basis, signed
from pipecat_unmute.hosts.pipecat.tool_forms import fitted, schema_of
from pipecat_unmute.hosts.pipecat.turns import in_turns
from pipecat_unmute.steps.actions import Ask
from pipecat_unmute.tools import AppTool


class Offers:
    """The tools of one call, as schemas."""

    def __init__(self, context: LLMContext, closing_tools: Collection[str]) -> None:
        self._context = context
        self._closing_tools = closing_tools
        self._schemas: dict[Any, FunctionSchema] = {}

    def context_for(self, llm: private.Service, ask: Ask) -> LLMContext:
        """The context that one request is sent with. The app's own stays the transcript."""
        quirks = quirks_of(llm)
        built_in = [schema_of(tool, quirks) for tool in ask.request.tools]
        offered = self.offer([*built_in, *ask.tools], with_apps=ask.open_tools)
        tools = [fitted(schema, quirks) for schema in offered.standard_tools]
        forms = [schema.to_default_dict() for schema in tools]
        system = private.with_own_instruction(llm, ask.request.system)
        messages = signed(ask.request.messages, llm, system, forms)
        context = RequestContext(
            in_turns(messages, quirks), ToolsSchema([*tools], offered.custom_tools)
        )
        if Quirk.BINDS_THOUGHTS in quirks:
            # The app's context changes its messages in place, as when a late result arrives.
            context.basis = Basis(system, forms, [*map(copy.copy, messages)])
        context.moment = ask.request.moment
        if ask.open_tools and ask.request.moment.step is None:
            context.set_tool_choice(self._context.tool_choice)
        return context

    def offer(self, tools: Iterable[AppTool], *, with_apps: bool) -> ToolsSchema:
        """These tools of the spec's, and perhaps those of the app's context."""
        offered = {schema.name: schema for schema in map(self._from_spec, tools)}
        app = self._context.tools
        if not (with_apps and isinstance(app, ToolsSchema)):
            return ToolsSchema([*offered.values()])
        functions = {wrapper.name: wrapper.function for wrapper in app.direct_functions}
        for schema in app.standard_tools:
            if schema.name not in self._closing_tools:
                offered.setdefault(schema.name, self.schema(functions.get(schema.name, schema)))
        return ToolsSchema([*offered.values()], app.custom_tools)

    def schema(self, tool: AppTool) -> FunctionSchema:
        """A tool's schema. Reading a function's docstring is slow, so it is done once."""
        if not callable(tool):
            return cast(FunctionSchema, tool)
        if tool not in self._schemas:

            @functools.wraps(tool)
            async def handler(params: FunctionCallParams) -> None:
                await tool(params=params, **params.arguments)

            schema = DirectFunctionWrapper(tool).to_function_schema()
            self._schemas[tool] = _with_handler(schema, handler)
        return self._schemas[tool]

    def _from_spec(self, tool: AppTool) -> FunctionSchema:
        schema = self.schema(tool)
        if schema.name in self._closing_tools:
            # Only the guard may run it.
            return _with_handler(schema, None)
        if schema.handler and private.has_cleanup(schema.handler):
            # A spec serves every call, so one call's end must not close an MCP tool's client.
            return _with_handler(schema, private.without_cleanup(schema.handler))
        return schema


def _with_handler(schema: FunctionSchema, handler: Handler | None) -> FunctionSchema:
    return FunctionSchema(
        schema.name, schema.description, schema.properties, schema.required, handler
    )
