"""`expr` agrees with DuckDB. FITSTORE_EXPRESSION_SEEDS asks for a longer run."""

import os
import random
import re

import duckdb
import numpy as np
import pytest
from random_sql import MACROS, Sql, Writer, rows

SEEDS = int(os.environ.get("FITSTORE_EXPRESSION_SEEDS", 8))
EXPRESSIONS = 150
ROWS = 60


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        # Its optimiser takes 0 and -0 for one constant.
        database.execute("PRAGMA disable_optimizer")
        database.execute("SET error_on_division_by_zero = false")
        database.execute(MACROS)
        yield database


def by_duckdb(database, table, expressions):
    database.register("rows", table)
    selected = ", ".join(f"{expression.theirs} AS e{place}" for place, expression in enumerate(expressions))
    return list(zip(*database.execute(f"SELECT {selected} FROM rows").fetchall(), strict=True))


def by_fitstore(client, name, table, expressions, expected):
    """Text is no feature, so it is compared inside an expression with a column that holds what is expected."""
    steps = []
    for place, (expression, values) in enumerate(zip(expressions, expected, strict=True)):
        sql = expression.ours
        if any(isinstance(value, str) for value in values):
            table = table.append_column(f"text{place}", [[None if text is None else f"<{text}>" for text in values]])
            sql = f"'<' || ({sql}) || '>' IS NOT DISTINCT FROM text{place}"
        elif all(value is None for value in values):
            sql = f"nullif(({sql}) IS NULL, true)"
        steps.append({"kind": "expr", "name": f"e{place}", "sql": sql})
    return [column.to_numpy() for column in client.fit_transform(name, table, {"steps": steps}).features.columns]


def compare(client, name, database, table, expressions, exact):
    """The first so many expressions must have DuckDB's very bits."""
    expected = by_duckdb(database, table, expressions)
    found = by_fitstore(client, name, table, expressions, expected)
    differences = []
    for place, (expression, theirs, ours) in enumerate(zip(expressions, expected, found, strict=True)):
        is_text = any(isinstance(value, str) for value in theirs)
        wanted = np.ones(len(ours)) if is_text else np.array(theirs, dtype=float)
        agrees = np.isclose(ours, wanted, rtol=0 if place < exact else 1e-15, atol=0, equal_nan=True)
        agrees &= np.isnan(wanted) | (np.signbit(ours) == np.signbit(wanted))
        for row in np.flatnonzero(~agrees)[:1]:
            differences.append(f"{expression.ours} is {ours[row]}, not {theirs[row]!r}, for {table.to_pylist()[row]}")
    assert not differences, "\n".join(sorted(differences, key=len)[:5])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_expressions_agree_with_duckdb(client, name, database, seed):
    rng = random.Random(seed)
    table = rows(rng, ROWS)
    writer = Writer(rng)
    column = re.compile(rf"\b({'|'.join(table.column_names)})\b")

    def some(count, *kinds):
        written = (rng.choice(kinds)(rng.randint(1, 4)) for _ in range(count))
        return [sql for sql in written if column.search(re.sub("'[^']*'", "", sql.ours))]

    exact = some(EXPRESSIONS, writer.number, writer.integer, writer.text, writer.truth) + some(
        3, writer.instant_difference
    )
    compare(client, name, database, table, exact + some(EXPRESSIONS // 8, writer.inexact), len(exact))


def test_operators_bind_and_columns_take_their_types_as_in_duckdb(client, name, database):
    written = """
        -n ^ 2; 2 * n ^ 2; 2 ^ 3 ^ 2 * n; n - 1 - 2; n / 2 / 4; n % 5 * 2 + 1; n*-1.5e0 + 0
        n<-1; n/*1*/+2; .5 + 1_000 * n; round(x, 2); round(x * 10, -1); round(n / 8, 2); - n::DOUBLE % 7
        s || 1 + 2 * length(r); s || r = 'aa'; NOT b IS NULL; n = 1 IS NULL; b = n BETWEEN 1 AND 8; b = s LIKE 'a%'
        NOT b AND n > 0 OR n < -9; n BETWEEN 1 AND 8 AND b; s IS DISTINCT FROM 'a' AND b; n::VARCHAR || b::VARCHAR
        s IN ('a', 'ab'); s < 'b'; N IN (1, 2); x = 0; x + 0 = '2.5'; coalesce(b, false); CASE WHEN b THEN x ELSE 0 END
        t >= '2000-01-01'; CAST(t AS DATE) = '2024-03-01 10:00'; t BETWEEN DATE '2000-01-01' AND u; s IS NULL
        CASE WHEN spelled <> 'abc' THEN CAST(spelled AS BIGINT) END; CAST(n / 2 AS INTEGER)
    """
    expressions = [sql.strip() for sql in re.split("[;\n]", written.strip())]
    compare(
        client, name, database, rows(random.Random(0), 200), [Sql(sql, sql) for sql in expressions], len(expressions)
    )
