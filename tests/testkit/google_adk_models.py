"""Google ADK's models, pointed at the scripted one. None of them looks for real credentials."""

import functools
import ssl

from google.adk.models import Gemini
from google.genai import Client
from google.genai.types import HttpOptions
from scripted_model import MODEL


@functools.cache
def _tls():
    """No test speaks TLS, and loading the system's certificates is most of a client's cost."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def gemini(url, **options):
    http = HttpOptions(
        base_url=url.removesuffix("/v1"),
        client_args={"verify": _tls()},
        async_client_args={"verify": _tls(), "ssl": _tls()},
        **options,
    )
    client = Client(api_key="unused", vertexai=False, http_options=http)
    return Gemini(model="gemini-2.5-flash", client=client)


def lite_llm(url):
    from google.adk.models.lite_llm import LiteLlm

    return LiteLlm(f"openai/{MODEL}", api_base=url, api_key="unused", max_retries=0)
