"""One chat model at an OpenAI-compatible endpoint. This needs the extra `llm`."""

import json
import re
from contextlib import suppress
from itertools import cycle
from typing import Any
from urllib.parse import urlsplit

from lemmalog.errors import ModelError, UsageError, brief
from lemmalog.recall.arguments import check_integer, check_positive
from lemmalog.values import check_label

_LONGEST_WAIT = 1_000_000  # seconds
_URL_FIX = 'pass one such as "http://localhost:8080/v1"'


class Chat:
    """Only the `api_key` that is passed is sent, never one from the environment, which may be another service's."""

    def __init__(self, base_url: str, model: str, api_key: str | None, timeout: float = 120, retries: int = 2) -> None:
        try:
            import openai
        except ImportError:
            raise UsageError("a language model needs openai", "install Lemmalog with the extra `llm`") from None
        if not _is_url(base_url):
            raise UsageError("the endpoint is not an HTTP URL with a valid host and port", _URL_FIX)
        if not (api_key is None or (isinstance(api_key, str) and re.fullmatch(r"[!-~]*", api_key))):
            raise UsageError("`api_key` is not ASCII text without spaces or line breaks", "pass the key alone")
        self._model, self._key, self._failure = check_label(model, "model"), api_key, openai.OpenAIError
        timeout, retries = check_positive(timeout, "timeout", _LONGEST_WAIT), check_integer(retries, "retries", 0)
        unset: Any = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        try:
            self._client = openai.OpenAI(
                base_url=base_url,
                api_key=api_key or "none",
                timeout=timeout,
                max_retries=retries,
                default_headers=unset,
            )
        except Exception as error:  # the SDK's HTTP library has its own kinds
            raise UsageError(f"the endpoint cannot be used: {brief(str(error))}", _URL_FIX) from None

    def redact(self, text: str) -> str:
        """For a message: without the key, which an endpoint may send back."""
        if not self._key:
            return text
        forms = "|".join(map(re.escape, (json.dumps(self._key)[1:-1], repr(self._key)[1:-1], self._key)))
        # A short one is a placeholder, whose letters may be part of any word.
        return re.sub(forms if len(self._key) >= 8 else rf"(?<!\w)(?:{forms})(?!\w)", "[key]", text)

    def ask(self, instructions: str, *turns: str) -> tuple[str, bool]:
        """The reply to the last of the user's and the model's turns, and whether it is whole."""
        roles = zip(cycle(("user", "assistant")), turns)
        messages: Any = [{"role": role, "content": text} for role, text in (("system", instructions), *roles)]
        try:
            completion = self._client.chat.completions.create(model=self._model, messages=messages, temperature=0)
            choice = completion.choices[0]
            reply = choice.message.content
            reply.encode()  # type: ignore[union-attr]
        except self._failure as error:
            raise ModelError(
                f"the model failed: {brief(self.redact(str(error)))}", "check the endpoint, the model and the key"
            ) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ModelError(
                "the endpoint's reply is no chat completion with text", "check the URL and the model"
            ) from None
        return str(reply), choice.finish_reason not in ("length", "content_filter")


def _is_url(text: object) -> bool:
    if isinstance(text, str) and text.isprintable() and " " not in text:
        with suppress(ValueError):
            parts = urlsplit(text)
            return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False
