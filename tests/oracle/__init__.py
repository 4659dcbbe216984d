"""A slow, obvious second implementation of the rule language, and the means to compare a memory with it.

It is written from the documentation alone and shares no logic with `lemmalog`:

- `syntax`, `values`, `strata` and `evaluator` say what a program means, by recomputing it from scratch;
- `model` says what a transaction does to a space;
- `programs` and `histories` invent both from a seed, and `cases` finds the conformance cases;
- `timed` adds rules that read the clock to those, and `checker` judges proofs;
- `memory` says what follows from an agent's observations;
- `driver` and `replica` play a history against a memory, and `diaries` plays observations. Only they import
  `lemmalog`, for its public names.
"""
