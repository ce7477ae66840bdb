"""Seeded random expressions, each written for fitstore and for DuckDB.

The two texts differ only where fitstore means something else on purpose: a result that is infinite or undefined is
missing, a literal with a point is a float, and a position need not be of an integer type.
"""

import random
from datetime import datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

MACROS = "CREATE MACRO finite(x) AS CASE WHEN isfinite(x) THEN x END"

NUMBERS = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.125, 2.675, 1250.0, -7.0, 0.1, 1e-5, 1e16, 1e300]
TEXTS = [
    "a",
    "ab",
    "Abc",
    "a b c",
    " pad ",
    "aaa",
    "a,b,,c",
    "héllo wörld",
    "ßİΣᾳŉǅ",
    "서울 7",
    "👩‍👧x",
    "5%_x",
    "a\nb",
    "a\\b",
]
SPELLED = ["12", "-3", "2.5", "3.5", "-0.5", "1e2", " 42 ", "abc", "3000000000"]
LIKES = ["a%", "%b", "%a%", "_", "a_c", "%_%_", "%", "", "_é%", "%a%a", "%l_o%d", "A%", "%!%%", "5!%!__", "%\\%", "a_b"]
REGEXES = [
    *(r"\w+", r"\W", r"(\d+)", r"\s(\S)", r"\bw(.)", r"(a)|(b)", r"^.", r".$", r"a.b", r"a*?", r"(?i)(É|A)(.)"),
    *(r"[^\w ]+", r"[[:upper:]]", r"\pL{2}", r"[,&&b]+", r"[][a]", r"\Qa\b\E", r"[+--]", r"(x)?$"),
]
UNITS = ["millennium", "century", "decade", "year", "quarter", "month", "week", "day", "Days", "hour", "minute", "s"]
MOMENTS = [datetime(1970, 1, 1), datetime(2000, 1, 1), datetime(2024, 3, 1), datetime(2024, 4, 1), datetime(1901, 1, 7)]

# How tightly each operator binds, so that the texts have only the brackets that they need.
OR, AND, NOT, IS, COMPARISON, BETWEEN, CONCATENATION, SUM, PRODUCT, POWER, SIGN, ATOM = range(12)


def rows(rng: random.Random, count: int) -> pa.Table:
    def column(cell, kind):
        return pa.array([None if rng.random() < 0.12 else cell() for _ in range(count)], kind)

    def moment():
        step = timedelta(**{rng.choice(["microseconds", "milliseconds", "seconds", "minutes", "hours", "days"]): 1})
        return rng.choice(MOMENTS) + rng.randint(-40, 40) * step

    return pa.table(
        {
            **{name: column(lambda: rng.choice(NUMBERS), pa.float64()) for name in ("x", "z")},
            "n": column(lambda: rng.randint(-14, 14), pa.int64()),
            **{name: column(lambda: rng.choice(TEXTS), pa.string()) for name in ("s", "r")},
            "spelled": column(lambda: rng.choice(SPELLED), pa.string()),
            "pattern": column(lambda: rng.choice([like for like in LIKES if like]), pa.string()),
            "b": column(lambda: rng.random() < 0.5, pa.bool_()),
            **{name: column(moment, pa.timestamp("us")) for name in ("t", "u")},
        }
    )


class Sql(NamedTuple):
    ours: str
    theirs: str
    binds: int = ATOM

    def within(self, binds):
        return self if self.binds >= binds else form("({})", self)


def form(template, *parts, binds=ATOM, theirs=None):
    ours = template.format(*(part.ours for part in parts))
    return Sql(ours, (theirs or template).format(*(part.theirs for part in parts)), binds)


def same(text):
    return Sql(text, text)


def quoted(text):
    return same("'{}'".format(text.replace("'", "''")))


def infix(left, operator, right, binds):
    chains = binds not in (COMPARISON, BETWEEN, IS)
    return form(f"{{}} {operator} {{}}", left.within(binds + (not chains)), right.within(binds + 1), binds=binds)


def finite(part):
    return Sql(part.ours, f"finite({part.theirs})", part.binds)


class Writer:
    """Has a method for each type, which writes an expression of it that is at most so deep."""

    def __init__(self, rng):
        self.rng = rng

    def pick(self, depth, leaves, branches):
        return self.rng.choice(leaves if depth <= 0 or self.rng.random() < 0.1 else branches)()

    def among(self, *options):
        return self.rng.choice(options)

    def any_type(self):
        return self.among(self.number, self.number, self.text, self.text, self.integer, self.truth, self.time)

    def choices(self, write, depth):
        """The forms that give one of their arguments."""

        def listed(name):
            parts = [write(depth), *(self.or_null(write, depth) for _ in range(self.rng.randint(0, 2)))]
            return form(f"{name}({', '.join(['{}'] * len(parts))})", *parts)

        def switch(other):
            parts = [other(depth), other(0), write(depth), other(0), write(depth)]
            return form("CASE {} WHEN {} THEN {} WHEN {} THEN {} END", *parts)

        return [
            lambda: listed(self.among("coalesce", "least", "greatest")),
            lambda: form("nullif({}, {})", write(depth), write(0)),
            lambda: form(
                "CASE WHEN {} THEN {} ELSE {} END", self.truth(depth), write(depth), self.or_null(write, depth)
            ),
            lambda: switch(self.any_type()),
        ]

    def or_null(self, write, depth):
        return same("NULL") if self.rng.random() < 0.1 else write(depth)

    def number(self, depth):
        def literal():
            number = self.among(0.5, 2.0, 2.5, 0.1, 3.0, 1e-5, 1e300, 0.0)
            return Sql(repr(number) if number else "0::DOUBLE", f"'{number}'::DOUBLE")

        def arithmetic():
            operator, binds = self.among(("+", SUM), ("-", SUM), ("*", PRODUCT), ("/", PRODUCT), ("%", PRODUCT))
            return finite(infix(self.number(below), operator, self.among(self.number, self.integer)(below), binds))

        below = depth - 1
        leaves = [lambda: form("CAST({} AS DOUBLE)", same(self.among("x", "z", "n"))), literal]
        branches = [
            *[arithmetic] * 5,
            lambda: form("- {}", self.number(below).within(SIGN), binds=SIGN),
            lambda: finite(infix(self.integer(below), "/", self.integer(below), PRODUCT)),
            lambda: form(self.among("abs", "floor", "ceil", "round") + "({})", self.number(below)),
            lambda: form("round({}, {})", self.number(below), self.position(), theirs="round({}, ({})::INT)"),
            lambda: form("sqrt({})", self.number(below), theirs="finite(try(sqrt({})))"),
            lambda: form("TRY_CAST({} AS REAL)::DOUBLE", self.number(below)),
            lambda: form("TRY_CAST({} AS DOUBLE)", same("spelled")),
            *self.choices(self.number, below),
        ]
        return self.pick(depth, leaves, branches)

    def inexact(self, depth):
        """Maths libraries differ in the last place, so these come last, where nothing can magnify that."""
        x, y = self.number(depth - 1), self.among(self.number, self.integer)(depth - 1)
        if self.rng.random() < 0.2:
            return finite(infix(x, self.among("^", "**"), y, POWER))
        template = self.among("exp({})", "ln({})", "sin({})", "cos({})", "pow({}, {})", "atan2({}, {})", "pi() * {}")
        return form(template, x.within(ATOM), y, theirs=f"finite(try({template}))")

    def position(self):
        return self.among(same("n"), same(str(self.rng.randint(-14, 14))), same(str(self.rng.randint(-3, 3))))

    def integer(self, depth):
        def arithmetic():
            operator, binds = self.among(("+", SUM), ("-", SUM), ("*", PRODUCT), ("%", PRODUCT))
            right = self.integer(below if binds == SUM else 0)
            return infix(self.integer(below), operator, right, binds)

        def wide(template, *parts):
            return form(template, *parts, theirs=f"{template}::BIGINT")

        def difference():
            unit = self.rng.choice(UNITS)
            return form("date_diff({}, {}, {})", quoted(unit), self.time(below), self.time(below))

        below = depth - 1
        leaves = [lambda: same("n::BIGINT"), lambda: wide("({})", same(str(self.rng.randint(-3, 9))))]
        branches = [
            *[arithmetic, difference] * 2,
            lambda: form("- {}", self.integer(below).within(SIGN), binds=SIGN),
            lambda: form("abs({})", self.integer(below)),
            lambda: wide("sign({})", self.number(below)),
            lambda: form("length({})", self.text(below)),
            lambda: wide(f"TRY_CAST({{}} AS {self.among('TINYINT', 'SMALLINT', 'INTEGER')})", self.number(below)),
            lambda: wide("TRY_CAST({} AS INTEGER)", same("spelled")),
            lambda: form("CAST({} AS BIGINT)", self.truth(below)),
            *self.choices(self.integer, below),
        ]
        return self.pick(depth, leaves, branches)

    def instant_difference(self, depth):
        """These are too large for arithmetic on floats to be exact."""
        return form(
            "date_diff({}, {}, {})",
            quoted(self.among("millisecond", "microsecond")),
            self.time(depth),
            self.time(depth),
        )

    def text(self, depth):
        def spelled(part):
            return form("CAST({} AS VARCHAR)", part)

        def regex():
            group = self.among("", ", 0", ", 1", ", 2")
            return form(f"regexp_extract({{}}, {{}}{group})", self.text(below), quoted(self.rng.choice(REGEXES)))

        below = depth - 1
        leaves = [*[lambda: spelled(same(self.among("s", "r")))] * 2, lambda: spelled(quoted(self.among("", *TEXTS)))]
        branches = [
            lambda: infix(self.text(below), "||", self.text(below), CONCATENATION),
            lambda: infix(self.text(below), "||", self.any_type()(below), CONCATENATION),
            lambda: spelled(self.any_type()(below)),
            lambda: spelled(form("CAST({} AS DATE)", self.time(below))),
            lambda: form(self.among("lower", "upper") + "({})", self.text(below)),
            lambda: form(self.among("left", "right", "substr") + "({}, {})", self.text(below), self.position()),
            lambda: form(
                self.among("substr({}, {}, {})", "substring({} FROM {} FOR {})"),
                *(self.text(below), self.position(), self.position()),
            ),
            lambda: form(
                "split_part({}, {}, {})",
                *(self.text(below), quoted(self.among(" ", ",", "", "aa", "l", "ö")), self.position()),
            ),
            lambda: form(
                "replace({}, {}, {})",
                *(self.text(below), quoted(self.among(" ", "", "aa", "l")), quoted(self.among("", "a", "öö"))),
            ),
            regex,
            *self.choices(self.text, below),
        ]
        return self.pick(depth, leaves, branches)

    def time(self, depth):
        leaves = [
            *[lambda: form("CAST({} AS TIMESTAMP)", same(self.among("t", "u")))] * 2,
            lambda: same(f"TIMESTAMP '{self.rng.choice(MOMENTS)}'"),
        ]
        branches = [
            *leaves,
            lambda: form("{}::DATE::TIMESTAMP", self.time(depth - 1)),
            *self.choices(self.time, depth - 1),
        ]
        return self.pick(depth, leaves, branches)

    def truth(self, depth):
        def comparison(write):
            return infix(write(below), self.among("=", "<>", "!=", "<", "<=", ">", ">="), write(below), COMPARISON)

        def tested(template, subject, *parts):
            parts = [part.within(BETWEEN + 1) for part in (subject, *parts)]
            return form(template.replace("NOT ", self.among("", "NOT ")), *parts, binds=BETWEEN)

        def listed(write):
            items = [self.or_null(write, 0) for _ in range(self.rng.randint(1, 3))]
            return tested(f"{{}} NOT IN ({', '.join(['{}'] * len(items))})", write(below), *items)

        def literals(write, items):
            items = [same(str(item)) if isinstance(item, int) else quoted(item) for item in items]
            return tested(f"{{}} NOT IN ({', '.join(['{}'] * len(items))})", write(below), *items)

        def like():
            pattern = self.among(same("pattern"), quoted(self.rng.choice(LIKES)), quoted(self.rng.choice(LIKES)))
            operator = self.among("LIKE {}", "ILIKE {}", "LIKE {} ESCAPE '!'")
            return tested("{} NOT " + operator, self.text(below), pattern)

        def postfix(part, test):
            return form(f"{{}} IS {self.among('', 'NOT ')}{test}", part.within(IS + 1), binds=IS)

        below = depth - 1
        leaves = [*[lambda: same("CAST(b AS BOOLEAN)")] * 3, lambda: same(self.among("true", "false"))]
        branches = [
            *[lambda: comparison(self.any_type())] * 3,
            lambda: infix(self.truth(below), "AND", self.truth(below), AND),
            lambda: infix(self.truth(below), "OR", self.truth(below), OR),
            lambda: form("NOT {}", self.truth(below).within(NOT), binds=NOT),
            lambda: postfix(self.any_type()(below), "NULL"),
            lambda: postfix(self.truth(below), self.among("TRUE", "FALSE")),
            lambda: infix(
                (write := self.any_type())(below), self.among("IS", "IS NOT") + " DISTINCT FROM", write(0), IS
            ),
            lambda: tested("{} NOT BETWEEN {} AND {}", (write := self.any_type())(below), write(0), write(0)),
            lambda: listed(self.any_type()),
            lambda: literals(self.number, self.rng.sample(range(-7, 8), 10)),
            lambda: literals(self.text, self.rng.sample(TEXTS, 4)),
            *[like] * 2,
            lambda: form("CAST({} AS BOOLEAN)", self.number(below)),
            *self.choices(self.truth, below),
        ]
        return self.pick(depth, leaves, branches)
