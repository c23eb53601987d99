"""Serves the HolmesGPT engine over HTTP, since its wheel has no server.

Usage: holmes_server.py CONFIG PORT
"""

import sys
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from holmes.checks.checks_api import init_checks_app
from holmes.config import Config
from holmes.core.conversations import build_chat_messages
from holmes.core.models import ChatRequest, ChatResponse
from holmes.core.prompt import PromptComponent
from holmes.core.tools import SERVER_TOOLSET_TAGS, PrerequisiteCacheMode
from holmes.utils.stream import stream_chat_formatter
from litellm.exceptions import AuthenticationError, RateLimitError

KEPT_FROM_TOOLS = {"authorization", "cookie", "set-cookie"}

config = Config.load_from_file(Path(sys.argv[1]))
app = FastAPI()
init_checks_app(app, config)


def engine(model: str | None) -> Any:
    return config.create_toolcalling_llm(
        dal=config.dal,
        model=model,
        toolset_tag_filter=SERVER_TOOLSET_TAGS,
        prerequisite_cache=PrerequisiteCacheMode.DISABLED,
        reuse_executor=True,
        enable_all_toolsets_possible=False,
    )


@app.get("/healthz")
def alive() -> dict[str, str]:
    return {"status": "healthy"}


@app.get("/readyz")
def ready() -> dict[str, object]:
    return {"status": "ready", "models": config.get_models_list()}


@app.post("/api/chat", response_model=None)
def chat(asked: ChatRequest, request: Request) -> Any:
    headers = {name: text for name, text in request.headers.items() if name not in KEPT_FROM_TOOLS}
    options = {"request_context": {"headers": headers}, "response_format": asked.response_format}
    try:
        ai = engine(asked.model)
        messages = build_chat_messages(
            asked.ask,
            asked.conversation_history,
            ai=ai,
            config=config,
            additional_system_prompt=asked.additional_system_prompt,
            skills=config.get_skill_catalog(),
            prompt_component_overrides={
                PromptComponent(part): on for part, on in (asked.behavior_controls or {}).items()
            },
        )
        if asked.stream:
            events = stream_chat_formatter(ai.call_stream(msgs=messages, **options), [])
            return StreamingResponse(events, media_type="text/event-stream")
        answer = ai.call(messages, **options)
    except AuthenticationError as error:
        raise HTTPException(401, error.message) from error
    except RateLimitError as error:
        raise HTTPException(429, error.message) from error
    except Exception as error:
        raise HTTPException(500, str(error)) from error
    return ChatResponse(
        analysis=answer.result,
        tool_calls=answer.tool_calls,
        conversation_history=answer.messages,
        metadata=answer.metadata,
    )


# Loads the toolsets before the port opens, so that no test's first run waits for them.
engine(None)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]))
