"""From a formula and a table to the matrices that the models fit."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from citybook.common.errors import InputError, listing
from citybook.inputs.columns import require_columns

MOST_CELLS = 150_000_000
MOST_TERMS = 300
_QUOTED = re.compile(r"""`([^`]+)`|\bQ\(\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')\s*\)""")
_ALIAS = re.compile(r"_quoted_([0-9a-f]*)_")


def cyclic(time: ArrayLike, period: float = 24, knots: int = 8) -> np.ndarray:
    """Cubic B-splines on evenly spaced knots, wrapped so that the curve joins up after `period`.

    The splines sum to one, so the first is left out: the intercept stands for it.

    >>> cyclic([0, 24], knots=4).round(2).tolist()
    [[0.17, 0.0, 0.17], [0.17, 0.0, 0.17]]
    """
    position = np.asarray(time, dtype=float)[:, None] * knots / period
    distance = np.abs((position - np.arange(1, knots) + knots / 2) % knots - knots / 2)
    outer, inner = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


def harmonics(time: ArrayLike, period: float = 24, waves: int = 2) -> np.ndarray:
    """The sines, then the cosines, of waves that repeat once, twice and so on in each `period`.

    >>> harmonics([6], waves=1).round(2).tolist()
    [[1.0, 0.0]]
    """
    angle = np.asarray(time, dtype=float)[:, None] * np.arange(1, waves + 1) * 2 * np.pi / period
    return np.hstack([np.sin(angle), np.cos(angle)])


_FUNCTIONS = {"sqrt": np.sqrt, "abs": np.abs, "cyclic": cyclic, "harmonics": harmonics}


@dataclass(frozen=True)
class Formula:
    """A parsed formula, with the columns that each side reads."""

    outcome: str
    outcome_columns: list[str]
    terms: Any
    columns: list[str]

    @classmethod
    def parse(cls, text: str, table: pd.DataFrame, *, has_outcome: bool = True) -> Formula:
        import formulaic

        if not isinstance(table, pd.DataFrame):
            raise InputError(f"The table should be a DataFrame, not {type(table).__name__}.")
        plain = _QUOTED.sub(lambda name: _alias(name[1] or ast.literal_eval(name[2])), text)
        if re.search(r"[(~+]\s*1\s*\|", plain):
            raise InputError(
                'Leave "(1 | column)" out of the formula, and pass the column as rater= or item=.'
            )
        with _explaining():
            parsed: Any = formulaic.Formula(plain)
            terms = getattr(parsed, "rhs", parsed)
            left, right = (_expressions(side) for side in (getattr(parsed, "lhs", []), terms))
        if has_outcome and (len(left) != 1 or not len(terms)):
            raise InputError(f'The formula "{text}" should read like "rating ~ length + rain".')
        if left and not has_outcome:
            raise InputError(f'"{text}" should be a right side alone, such as "length + rating".')
        return cls("".join(left), _columns(left, table), terms, _columns(right, table))

    @property
    def outcome_column(self) -> str | None:
        """The outcome's column, unless the outcome is an expression."""
        names = [name for name in self.outcome_columns if self.outcome in (name, _alias(name))]
        return names[0] if names else None

    def ratings(self, table: pd.DataFrame) -> pd.Series:
        """The outcome for each row, which is missing wherever a column that it reads is."""
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.stateful_transforms import stateful_eval

        if self.outcome_column:
            return table[self.outcome_column]
        # A comparison would turn a missing rating into False.
        is_rated = table[self.outcome_columns].notna().all(axis=1).to_numpy()
        ratings = pd.Series(None, index=table.index, name=_as_typed(self.outcome), dtype=object)
        rated = table.loc[is_rated, self.outcome_columns]
        names = {**TRANSFORMS, **_FUNCTIONS, **_variables(rated, self.outcome_columns)}
        with _explaining():
            ratings[is_rated] = np.asarray(stateful_eval(self.outcome, names, None, None, None))
        return ratings


@dataclass(frozen=True)
class TermDesign:
    """A formula's right side, with the levels and knots that it learnt from a table."""

    columns: list[str]
    spec: Any

    @classmethod
    def learn(
        cls, formula: Formula, table: pd.DataFrame, rows: np.ndarray | slice = slice(None)
    ) -> tuple[TermDesign, np.ndarray]:
        """The design of a table that has no gaps, and the terms of its chosen `rows`."""
        built = _build(formula.terms, table, formula.columns)
        design = cls(formula.columns, built.model_spec)
        require_size(*built.shape)
        return design, design._finite(np.asarray(built, dtype=float)[rows])

    @property
    def names(self) -> list[str]:
        return [_as_typed(name) for name in self.spec.column_names]

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """One row of terms for each row of a table that has no gaps."""
        return self._finite(np.asarray(_build(self.spec, table, self.columns), dtype=float))

    def _finite(self, matrix: np.ndarray) -> np.ndarray:
        if not np.isfinite(matrix).all():
            faults = (~np.isfinite(matrix)).sum(axis=0)
            raise InputError(
                f'The term "{self.names[faults.argmax()]}" is infinite or undefined in '
                f"{faults.max():,} of the rows. Correct those rows or change the formula."
            )
        return matrix


def complete_rows(table: pd.DataFrame, columns: Iterable[str]) -> tuple[np.ndarray, dict[str, int]]:
    """Which rows have a value in every column, and the others counted by their first gap."""
    keep, excluded = np.ones(len(table), dtype=bool), {}
    for name in columns:
        require_columns(table.columns, [name], "The table")
        if (gaps := table[name].isna().to_numpy() & keep).any():
            excluded[f'no value of "{name}"'] = int(gaps.sum())
            keep &= ~gaps
    return keep, excluded


def require_size(rows: int, terms: int) -> None:
    """Refuse a model that would not fit in memory."""
    if terms > MOST_TERMS:
        raise InputError(
            f"The model has {terms:,} terms, and the limit is {MOST_TERMS}. Each level of a "
            "category is a term: merge rare levels, or pass the column as the rater or the item."
        )
    if rows * terms > MOST_CELLS:
        raise InputError(
            f"{rows:,} rows by {terms} terms is over the limit of {MOST_CELLS:,} values. Use "
            f"fewer predictors, or a sample of {MOST_CELLS // terms:,} rows."
        )


def _alias(name: str) -> str:
    """A name that any parser can read, whatever the column is called."""
    return f"_quoted_{name.encode().hex()}_"


def _column(alias: str) -> str:
    return bytes.fromhex(found[1]).decode() if (found := _ALIAS.fullmatch(alias)) else alias


def _as_typed(text: str) -> str:
    return _ALIAS.sub(lambda alias: f"Q({_column(alias[0])!r})", text)


def _expressions(terms: Any) -> list[str]:
    return [factor.expr for term in terms for factor in term.factors]


def _columns(expressions: list[str], table: pd.DataFrame) -> list[str]:
    from formulaic.transforms import TRANSFORMS

    names = []
    for expression in expressions:
        with _explaining():
            nodes = [] if expression in table else list(ast.walk(ast.parse(expression)))
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        used = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
        names += [expression] * (expression in table)
        names += [_column(name) for name in used if name in table or name not in TRANSFORMS]
    require_columns(table.columns, names, "The table")
    if twins := [name for name in names if (table.columns == name).sum() > 1]:
        raise InputError(f'The table has several columns named "{twins[0]}". Rename one.')
    return list(dict.fromkeys(names))


def _variables(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Each column as plain numbers, times or categories, under its name and its alias."""
    data: dict[str, Any] = {}
    for name in columns:
        values = table[name].reset_index(drop=True).infer_objects()
        if values.dtype.kind in "biuf":
            values = values.astype(getattr(values.dtype, "numpy_dtype", values.dtype))
        elif values.dtype.kind not in "mM":
            values = values.astype("category").cat.remove_unused_categories()
        data[name] = data[_alias(name)] = values
    return pd.DataFrame(data, pd.RangeIndex(len(table)), copy=False)


def _build(spec: Any, table: pd.DataFrame, columns: list[str]) -> Any:
    with _explaining():
        learnt = getattr(spec, "encoder_state", {})
        builder = _builder()(_variables(table, columns), context=_FUNCTIONS, learnt=learnt)
        return builder.get_model_matrix(
            spec, output="numpy", na_action="ignore", cluster_by="numerical_factors"
        )


@cache
def _builder() -> Any:
    """Formulaic's builder, made to refuse new levels and huge terms before it encodes them."""
    from formulaic.materializers import PandasMaterializer

    class TermBuilder(PandasMaterializer):
        INTERFACE_EXPLICIT_OVERRIDES = False

        def _is_categorical(self, values: Any) -> bool:
            return getattr(values, "dtype", None) == "bool" or super()._is_categorical(values)

        def _evaluate_factor(self, factor: Any, spec: Any, drop_rows: set[int]) -> Any:
            evaluated = super()._evaluate_factor(factor, spec, drop_rows)
            if evaluated.metadata.kind.value == "categorical":
                levels = pd.Series(evaluated.values.__wrapped__).unique()
                require_size(self.nrows, len(levels))
                _, learnt = self.params["learnt"].get(factor.expr, (None, {}))
                if unseen := [v for v in levels if v not in learnt.get("categories", levels)]:
                    raise InputError(
                        f'"{_as_typed(factor.expr)}" has new values: {listing(unseen)}.'
                    )
            return evaluated

        def _get_columns_for_term(self, factors: Any, spec: Any, scale: float = 1) -> Any:
            require_size(self.nrows, prod(map(len, factors)))
            return super()._get_columns_for_term(factors, spec, scale)

    return TermBuilder


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # a formula is the caller's code, and may raise anything
        cause = _as_typed(str(error).partition("\n")[0])
        advice = (
            " Put `backticks` around a name with spaces." if "Missing operator" in cause else ""
        )
        raise InputError(f"The formula cannot be used: {cause}{advice}") from None
