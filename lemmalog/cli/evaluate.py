"""`lemmalog eval`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from lemmalog.cli.printing import json_option
from lemmalog.errors import DataError, UsageError
from lemmalog.evaluation import datasets, retrieval, synthetic
from lemmalog.limits import MAX_BUDGET
from lemmalog.recall.chat import Chat
from lemmalog.recall.embedding import DEFAULT_MODEL, OnnxEmbedder
from lemmalog.values import show_value


@click.group("eval")
def evaluate() -> None:
    """Measure how well the memory answers and recalls."""


@evaluate.command("synthetic")
@click.option("--seed", default=42, show_default=True, help="The first seed.")
@click.option("--seeds", type=click.IntRange(1), default=1, show_default=True, help="How many to run.")
@click.option("--turns", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--people", type=click.IntRange(2, 1000), default=30, show_default=True)
@click.option("--organisations", type=click.IntRange(1), default=8, show_default=True)
@json_option
def run_synthetic(seed: int, seeds: int, as_json: bool, **sizes: int) -> None:
    """A long history of changing facts. Exits with 1 unless every answer is right."""
    outcomes = [synthetic.run(each, **sizes) for each in range(seed, seed + seeds)]
    records = [outcome._asdict() | {"accuracy": outcome.accuracy()} for outcome in outcomes]
    _print(records, as_json)
    if any(outcome.accuracy() < 1 for outcome in outcomes):
        raise SystemExit(1)


def _data_set(kind: str, title: str) -> None:
    @evaluate.command(kind, help=f"Evidence recall on a {title} file, beside plain BM25 and the full context.")
    @click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
    @click.option(
        "--budget", "budgets", type=click.IntRange(1, MAX_BUDGET), multiple=True, default=(500, 2000), show_default=True
    )
    @click.option("--sample", "samples", multiple=True, metavar="ID", help="Use only these samples.")
    @click.option("--semantic", is_flag=True, help="Rank by meaning too.")
    @click.option("--embedder", metavar="NAME", help=f"The model for that.  [default: {DEFAULT_MODEL}]")
    @click.option("--reader", metavar="URL", help="An OpenAI-compatible endpoint, to score its answers by F1.")
    @click.option("--model", metavar="NAME", help="The reader's model.")
    @click.option("--api-key", envvar="LEMMALOG_API_KEY", show_envvar=True, help="The reader's key.")
    @json_option
    def run(
        file: Path,
        budgets: tuple[int, ...],
        samples: tuple[str, ...],
        semantic: bool,
        embedder: str | None,
        reader: str | None,
        model: str | None,
        api_key: str | None,
        as_json: bool,
    ) -> None:
        if bool(reader) != bool(model):
            raise UsageError("--reader and --model go together", "pass both or neither")
        chat = Chat(reader, model, api_key) if reader and model else None
        conversations = [each for each in datasets.read(file, kind) if each.name in samples or not samples]
        if unknown := set(samples).difference(each.name for each in conversations):
            raise UsageError(f"{file} has no sample {show_value(min(unknown))}", "pass a sample's id")
        if not any(each.questions for each in conversations):
            raise DataError(f"{file} has no question with evidence", f"check that it is a {kind} file")
        encoder = OnnxEmbedder(embedder or DEFAULT_MODEL) if semantic or embedder else None
        progress = tqdm(conversations, unit="sample", leave=False, disable=None)
        _print([each._asdict() for each in retrieval.evaluate(progress, sorted(set(budgets)), encoder, chat)], as_json)
        if skipped := sum(each.skipped for each in conversations):
            click.echo(f"{skipped:,} questions have no answer or no evidence, and were left out.", err=True)


_data_set("locomo", "LoCoMo")
_data_set("longmemeval", "LongMemEval")


def _print(records: Sequence[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(records))
        return
    names = [name for name in records[0] if any(record[name] is not None for record in records)]
    table = [
        [name.replace("_", " ") for name in names],
        *([_cell(record[name]) for name in names] for record in records),
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, synthetic.Score):
        return f"{value.right}/{value.asked}"
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3f}"
    return "" if value is None else show_value(value)
