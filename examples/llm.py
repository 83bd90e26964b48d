"""Chooses the examples' model from the environment."""

import os
from typing import Any

from pipecat.services.llm_service import LLMService

from pipecat_unmute import ModelCall, ModelCallLLMService


def choose_llm(stand_in: ModelCall) -> LLMService[Any]:
    """OpenAI or a compatible server, else Google, else the stand-in. It prints which."""
    key, url = os.getenv("OPENAI_API_KEY"), os.getenv("OPENAI_BASE_URL")
    if key or url:
        from pipecat.services.openai.llm import OpenAILLMService

        model = os.getenv("OPENAI_MODEL") or "gpt-4.1"
        print(f"Model: {model}, from {'the server at OPENAI_BASE_URL' if url else 'OpenAI'}.")
        # A local server needs no key, but the client insists on one.
        return OpenAILLMService(
            api_key=key or "none",
            base_url=url or None,
            settings=OpenAILLMService.Settings(model=model),
        )
    if key := os.getenv("GOOGLE_API_KEY") or os.getenv("GEMINI_API_KEY"):
        try:
            from pipecat.services.google.llm import GoogleLLMService
        except ImportError:
            raise SystemExit("Google needs an extra: install pipecat-unmute[google].") from None

        model = os.getenv("GOOGLE_MODEL") or "gemini-3.6-flash"
        print(f"Model: {model}, from Google.")
        return GoogleLLMService(api_key=key, settings=GoogleLLMService.Settings(model=model))
    print("Model: a rule-based stand-in. Set OPENAI_API_KEY or GOOGLE_API_KEY for a real one.")
    return ModelCallLLMService(stand_in)
