"""Simulates card payments whose fraud comes and goes.

Now and then a terminal is compromised for four weeks, and all its payments are fraud. Or a card is stolen for two,
and a third of its payments are fraud, at five times its owner's usual amount.

Usage: python examples/payments/simulate.py FILE.parquet
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

FIRST_DAY = np.datetime64("2026-01-01", "s")
SECONDS_A_DAY = 86_400


def payments(days: int = 98, cards: int = 2_500, terminals: int = 5_000, seed: int = 0) -> pa.Table:
    """About two payments for each card and day, in time order. A card is used at 60 neighbouring terminals."""
    rng = np.random.default_rng(seed)
    payments_by_card = rng.poisson(rng.uniform(0.2, 3.8, cards) * days)
    card = np.repeat(np.arange(cards), payments_by_card)
    second = rng.integers(0, days * SECONDS_A_DAY, len(card))
    home = rng.integers(0, terminals, cards)
    terminal = (home[card] + rng.integers(0, 60, len(card))) % terminals
    usual_amount = rng.uniform(5, 100, cards)
    amount = usual_amount[card] * rng.lognormal(-0.1, 0.45, len(card))

    def is_compromised(key: NDArray[np.int64], keys: int, daily_chance: float, length: int) -> NDArray[np.bool_]:
        """Whether each payment falls within `length` days of an attack on its `key`."""
        attacks = np.cumsum(rng.random((keys, days + 2 * length)) < daily_chance, axis=1)
        day = second // SECONDS_A_DAY
        return attacks[key, day + 2 * length] > attacks[key, day + length]

    is_stolen = is_compromised(card, cards, 6e-4, 14) & (rng.random(len(card)) < 1 / 3)
    is_fraud = is_stolen | is_compromised(terminal, terminals, 2e-4, 28)
    table = pa.table(
        {
            "time": FIRST_DAY + second.astype("timedelta64[s]"),
            "card": card,
            "terminal": terminal,
            "amount": np.round(amount * np.where(is_stolen, 5, 1), 2),
            "fraud": is_fraud.astype(np.int8),
        }
    )
    return table.sort_by("time")


if __name__ == "__main__":
    pyarrow.parquet.write_table(payments(), sys.argv[1])
