"""From a formula and a table to the matrices that the models fit."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from citybook.common.errors import InputError, listing
from citybook.inputs.columns import require_columns
from citybook.ratings.coding import code_ratings
from citybook.ratings.curves import cyclic, harmonics

MOST_CELLS = 150_000_000
MOST_TERMS = 300
_FUNCTIONS = {"np": np, "log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
_FUNCTIONS |= {"cyclic": cyclic, "harmonics": harmonics}
_KEEP_GAPS = patsy.NAAction(NA_types=[])


@dataclass(frozen=True)
class Formula:
    """A parsed formula, with the columns that each side reads."""

    outcome: str
    outcome_columns: list[str]
    terms: list[Any]
    columns: list[str]

    @classmethod
    def parse(cls, text: str, table: pd.DataFrame, *, has_outcome: bool = True) -> "Formula":
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"The table should be a DataFrame, not {type(table).__name__}.")
        with _explaining():
            quoted = re.sub(r"`([^`]+)`", lambda name: f"Q({name[1]!r})", text)
            parsed = patsy.ModelDesc.from_formula(quoted)
        left = [factor.code for term in parsed.lhs_termlist for factor in term.factors]
        right = [factor.code for term in parsed.rhs_termlist for factor in term.factors]
        if has_outcome and (len(left) != 1 or not parsed.rhs_termlist):
            raise InputError(f'The formula "{text}" should read like "rating ~ length + rain".')
        if left and not has_outcome:
            raise InputError(f'"{text}" should be a right side alone, such as "length + rating".')
        return cls(
            "".join(left), _columns(left, table), parsed.rhs_termlist, _columns(right, table)
        )

    @property
    def outcome_column(self) -> str | None:
        """The outcome's column, unless the outcome is an expression."""
        names = [name for name in self.outcome_columns if self.outcome in (name, f"Q({name!r})")]
        return names[0] if names else None

    def events(self, table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        """The outcome as 1, 0 or NaN, and the values that count as 1."""
        if self.outcome_column:
            ratings = table[self.outcome_column]
        else:
            # A comparison would turn a missing rating into False.
            is_rated = table[self.outcome_columns].notna().all(axis=1).to_numpy()
            ratings = pd.Series(None, index=table.index, name=self.outcome, dtype=object)
            factor, state = patsy.EvalFactor(self.outcome), dict[str, Any]()
            with _explaining():
                factor.memorize_passes_needed(state, patsy.EvalEnvironment([_FUNCTIONS]))
                ratings[is_rated] = np.asarray(factor.eval(state, table[is_rated]))
        coding = code_ratings(ratings)
        return coding.events.to_numpy(), coding.event_values


@dataclass(frozen=True)
class Design:
    """A formula's right side, with the levels and knots that it learnt from a table."""

    columns: list[str]
    info: Any

    @classmethod
    def learn(cls, formula: Formula, table: pd.DataFrame) -> "Design":
        data = _variables(table, formula.columns)
        with _explaining():
            [info] = patsy.design_matrix_builders(
                [formula.terms],
                lambda: iter([data]),
                patsy.EvalEnvironment([_FUNCTIONS]),
                _KEEP_GAPS,
            )
        require_size(len(table), len(info.column_names))
        return cls(formula.columns, info)

    @property
    def names(self) -> list[str]:
        return list(self.info.column_names)

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """One row of terms for each row of a table that has no gaps."""
        data = _variables(table, self.columns)
        for factor in self.info.factor_infos.values():
            name = re.sub(r"^C\((.*)\)$", r"\1", factor.factor.code)
            if factor.type == "categorical" and name in data:
                if unseen := [v for v in pd.unique(data[name]) if v not in factor.categories]:
                    raise InputError(f'Column "{name}" has new values: {listing(unseen)}.')
                if isinstance(data[name].dtype, pd.CategoricalDtype):
                    data[name] = data[name].cat.set_categories(factor.categories)
        with _explaining():
            [built] = patsy.build_design_matrices([self.info], data, NA_action=_KEEP_GAPS)
        matrix = np.asarray(built)
        if not np.isfinite(matrix).all():
            faults = (~np.isfinite(matrix)).sum(axis=0)
            raise InputError(
                f'The term "{self.names[faults.argmax()]}" is infinite or undefined in '
                f"{faults.max():,} of the rows. Correct those rows or change the formula."
            )
        return matrix


@dataclass(frozen=True)
class Basis:
    """Uncorrelated combinations of the terms, which make the fit blind to their units.

    `matrix @ transform` is fitted, and `transform @ parameters` gives the coefficients. A term
    that earlier ones determine is `aliased` and gets none. `relations` holds those dependences.
    """

    transform: np.ndarray
    aliased: np.ndarray
    relations: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Basis":
        pieces = np.array_split(matrix, 1 + len(matrix) // 4096)
        triangles = np.vstack([np.linalg.qr(piece, mode="r") for piece in pieces])
        root = np.linalg.qr(triangles, mode="r") / np.sqrt(len(matrix))
        sizes = np.linalg.norm(root, axis=0)
        kept: list[int] = []
        for term in range(matrix.shape[1]):
            novelty = np.diagonal(np.linalg.qr(root[:, [*kept, term]], mode="r"))[len(kept) :]
            if np.abs(novelty).sum() > 1e-8 * sizes[term]:
                kept.append(term)
        if not kept:
            raise InputError("Every term of the formula is zero.")
        transform = np.zeros((len(sizes), len(kept)))
        transform[kept] = np.linalg.inv(np.linalg.qr(root[:, kept], mode="r"))
        aliased = ~np.isin(np.arange(len(sizes)), kept)
        relations = (np.eye(len(sizes)) - transform @ (root @ transform).T @ root)[:, aliased]
        return cls(transform, aliased, relations, sizes)

    def spans(self, matrix: np.ndarray) -> np.ndarray:
        """Whether each row obeys the dependences, and so can be predicted."""
        scale = (np.abs(matrix) + self.sizes) @ np.abs(self.relations)
        return (np.abs(matrix @ self.relations) <= 1e-6 * scale).all(axis=1)

    def moved_by(self, directions: np.ndarray) -> np.ndarray:
        """Whether each coefficient changes along any of these directions of the parameters."""
        movement = np.abs(self.transform @ directions) * self.sizes[:, None]
        return (movement > 1e-3 * movement.max(axis=0)).any(axis=1)


def coefficient_table(
    names: list[str],
    transform: np.ndarray,
    values: np.ndarray,
    spread: np.ndarray,
    blank: np.ndarray,
) -> pd.DataFrame:
    """Estimates and standard errors in the input's units, with NaN for the `blank` terms."""
    variance = ((transform @ spread) * transform).sum(axis=1)
    columns = np.column_stack([transform @ values, np.sqrt(np.maximum(variance, 0))])
    columns[blank] = np.nan
    return pd.DataFrame(columns, pd.Index(names, name="term"), ["estimate", "std_error"])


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
            "category is a term: merge rare levels, or pass a column of people as the rater."
        )
    if rows * terms > MOST_CELLS:
        raise InputError(
            f"{rows:,} rows by {terms} terms is over the limit of {MOST_CELLS:,} values. Use "
            f"fewer predictors, or a sample of {MOST_CELLS // terms:,} rows."
        )


def _columns(codes: list[str], table: pd.DataFrame) -> list[str]:
    names = []
    for code in codes:
        try:
            nodes = list(ast.walk(ast.parse(code, mode="eval")))
        except SyntaxError:
            raise InputError(
                f'The formula cannot be read at "{code}". Put `backticks` around a name with '
                "spaces."
            ) from None
        if isinstance(getattr(nodes[1], "op", None), ast.BitOr):
            raise InputError(f'Leave "({code})" out of the formula, and pass the column as rater=.')
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        functions = [call.func for call in calls]
        for node in nodes:
            if isinstance(node, ast.Name) and node not in functions:
                is_builtin = node.id in _FUNCTIONS or node.id in patsy.builtins.__all__
                names += [node.id] if node.id in table or not is_builtin else []
        quoted = [call.args[0] for call in calls if ast.unparse(call.func) == "Q" and call.args]
        names += [str(name.value) for name in quoted if isinstance(name, ast.Constant)]
    require_columns(table.columns, names, "The table")
    if twins := [name for name in names if (table.columns == name).sum() > 1]:
        raise InputError(f'The table has several columns named "{twins[0]}". Rename one.')
    return list(dict.fromkeys(names))


def _variables(table: pd.DataFrame, columns: list[str]) -> Any:
    """The columns in the types that patsy reads quickly."""
    data: dict[str, Any] = {}
    for name in columns:
        values = table[name]
        values = values.infer_objects() if values.dtype == object else values
        if values.dtype.kind in "biuf":
            data[name] = values.to_numpy(dtype=getattr(values.dtype, "numpy_dtype", None))
        elif values.dtype.kind in "mM":
            data[name] = values.reset_index(drop=True)
        else:
            data[name] = pd.Series(pd.Categorical(values).remove_unused_categories())
    return data or pd.DataFrame(index=pd.RangeIndex(len(table)))


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except patsy.PatsyError as error:
        raise InputError(f"The formula cannot be used: {error}") from None
