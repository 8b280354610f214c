"""The environment in which an agent finds the gateway, and no provider's key."""

import os
import re
from collections.abc import Collection, Mapping

from agentweb.core.redaction import SHORTEST
from agentweb.core.secrets import is_named_like_a_key

Changes = Mapping[str, str | None]
"""To the environment. None takes a variable away."""

# The official SDKs, LiteLLM and LangChain would prefer these to the gateway's, or send them along.
_RIVALS = {"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL", "ANTHROPIC_CUSTOM_HEADERS"}
_RIVALS |= {"OPENAI_CUSTOM_HEADERS", "OPENAI_ADMIN_KEY"}

_PROVIDERS = """
    AI21 AIML ALEPH ANTHROPIC ANYSCALE ARK AZURE BAICHUAN BASETEN BEDROCK BROWSER_USE CEREBRAS CHUTES CLARIFAI CLAUDE
    CLOUDFLARE CO CODESTRAL CODEX COHERE CURSOR DASHSCOPE DATABRICKS DEEPINFRA DEEPSEEK FAL FEATHERLESS FIREWORKS
    FRIENDLI GEMINI GENAI GIGACHAT GLM GOOGLE GPT GROK GROQ HELICONE HF HUGGING HUGGINGFACE HUGGINGFACEHUB HYPERBOLIC
    INFERENCE JINA KIMI LAMBDA LITELLM LLAMA LLM META MINIMAX MISTRAL MODEL MOONSHOT NEBIUS NOVITA NSCALE NVIDIA
    OLLAMA OPENAI OPENROUTER PALM PERPLEXITY PERPLEXITYAI POE PORTKEY PPLX QIANFAN QWEN REKA REPLICATE REQUESTY
    SAMBANOVA SILICONFLOW TOGETHER TOGETHERAI UPSTAGE VENICE VERTEX VERTEXAI VLLM VOLCENGINE VOYAGE WATSONX WRITER XAI
    ZAI ZHIPU ZHIPUAI AI
"""
_NAMES_A_PROVIDER = re.compile(f"(^|_)({'|'.join(_PROVIDERS.split())})_", re.I)
_OTHER_KEYS = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"}
_OTHER_KEYS |= {"RAY_AUTH_TOKEN", "AGENTWEB_SERVE_TOKEN"}


def for_gateway(origin: str, key: str) -> dict[str, str | None]:
    """What sends the official SDKs, and the libraries built on them, to the gateway."""
    changes: dict[str, str | None] = {
        "OPENAI_BASE_URL": f"{origin}/v1",
        "OPENAI_API_BASE": f"{origin}/v1",
        "OPENAI_API_KEY": key,
        "ANTHROPIC_BASE_URL": origin,
        "ANTHROPIC_API_KEY": key,
        "OPENAI_AGENTS_DISABLE_TRACING": "true",  # or that SDK sends each run to OpenAI, with this key
    }
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        changes["no_proxy"] = changes["NO_PROXY"] = f"{direct},127.0.0.1" if direct else "127.0.0.1"
    return changes | dict.fromkeys(_RIVALS)


def withheld(key_variables: Collection[str], passed: Collection[str]) -> dict[str, str | None]:
    """Takes away the sweep's keys and every model provider's, under any name, so that no agent pays for one unseen."""
    of_providers = [name for name in os.environ if _NAMES_A_PROVIDER.search(name) and is_named_like_a_key(name)]
    names = {*key_variables, *of_providers, *_OTHER_KEYS}
    keys = {os.environ.get(name, "").strip() for name in names}
    copies = [name for name, value in os.environ.items() if value.strip() in keys and len(value) >= SHORTEST]
    return dict.fromkeys(name for name in (*names, *copies) if name not in passed)


def applied(changes: Changes) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}
