"""One chat model at an OpenAI-compatible endpoint. This needs the extra `llm`."""

from itertools import cycle
from typing import Any

from lemmalog.errors import ModelError, UsageError, brief


class Chat:
    """Only the `api_key` that is passed is sent, never one from the environment, which may be another service's."""

    def __init__(self, base_url: str, model: str, api_key: str | None, timeout: float = 120, retries: int = 2) -> None:
        try:
            import openai
        except ImportError:
            raise UsageError("a language model needs openai", "install Lemmalog with the extra `llm`") from None
        if not (isinstance(base_url, str) and base_url.startswith(("http://", "https://"))):
            raise UsageError("the endpoint is not a URL", 'pass one such as "http://localhost:8080/v1"')
        unset: Any = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        self._client = openai.OpenAI(
            base_url=base_url, api_key=api_key or "none", timeout=timeout, max_retries=retries, default_headers=unset
        )
        self._model, self._failure = model, openai.OpenAIError

    def ask(self, instructions: str, *turns: str) -> tuple[str, bool]:
        """The reply to the last of the user's and the model's turns, and whether it is whole."""
        roles = zip(cycle(("user", "assistant")), turns)
        messages: Any = [{"role": role, "content": text} for role, text in (("system", instructions), *roles)]
        try:
            choice = self._client.chat.completions.create(model=self._model, messages=messages, temperature=0).choices[
                0
            ]
            reply = choice.message.content
            reply.encode()  # type: ignore[union-attr]
        except self._failure as error:
            raise ModelError(
                f"the model failed: {brief(str(error))}", "check the endpoint, the model and the key"
            ) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ModelError(
                "the endpoint's reply is no chat completion with text", "check the URL and the model"
            ) from None
        return str(reply), choice.finish_reason not in ("length", "content_filter")
