"""A small sentence model that runs on the client's processor. This needs the extra `semantic`."""

import os
import reprlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lemmalog.errors import UsageError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS, _BATCH = 256, 16


class OnnxEmbedder:
    """`name` is that of a model on the Hugging Face hub, or a folder, with `onnx/model.onnx` and `tokenizer.json`.

    It is loaded for the first text. A text's vector is the mean of its tokens'.
    """

    def __init__(self, name: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        if not isinstance(name, str | os.PathLike) or not os.fspath(name):
            raise UsageError(f"the embedder's name is {reprlib.repr(name)}", "pass the name of a model, or its folder")
        if not (isinstance(name, str) or os.path.isdir(name)):
            raise UsageError(f"there is no folder {name}", "pass a model's folder, or its name as text")
        self.name = os.fspath(name)

    def embed(self, texts: Sequence[str]) -> list[Any]:
        tokenizer, session = self._model
        tokens = [list(each.ids) for each in tokenizer.encode_batch(list(texts))]
        order, vectors = sorted(range(len(texts)), key=lambda at: len(tokens[at])), dict[int, Any]()
        for start in range(0, len(order), _BATCH):  # those of like length together, so that little is padding
            batch = order[start : start + _BATCH]
            ids, mask = np.zeros((2, len(batch), len(tokens[batch[-1]])), np.int64)
            for row, at in enumerate(batch):
                ids[row, : len(tokens[at])], mask[row, : len(tokens[at])] = tokens[at], 1
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            states = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]
            vectors |= dict(zip(batch, (states * mask[:, :, None]).sum(axis=1), strict=True))
        return [vectors[at] for at in range(len(texts))]

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        try:
            import onnxruntime
            import tokenizers
            from huggingface_hub import hf_hub_download
        except ImportError as error:
            raise UsageError(f"an embedder needs {error.name}", "install Lemmalog with the extra `semantic`") from None

        def find(file: str) -> str:
            return str(Path(self.name, file)) if Path(self.name).is_dir() else hf_hub_download(self.name, file)

        tokenizer = tokenizers.Tokenizer.from_file(find("tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
        session = onnxruntime.InferenceSession(find("onnx/model.onnx"), providers=["CPUExecutionProvider"])
        return tokenizer.compile(), session
