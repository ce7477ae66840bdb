"""Writes the made-up customers in train.csv and new.csv. Usage: python generate.py"""

import csv
import math
import random
from pathlib import Path

PLANS = {"basic": 0.5, "plus": -0.1, "premium": -0.9}
CITIES = [
    *("Seoul", "Lagos", "Lima", "Oslo", "Pune", "Austin", "Lyon", "Osaka", "Perth", "Porto"),
    *("Quito", "Accra", "Busan", "Leeds", "Turin", "Cusco", "Ghent", "Malmö", "Nantes", "Hanoi"),
]


def customers(first: int, count: int, rng: random.Random) -> list[dict[str, object]]:
    """Customers whose chance of leaving depends on plan, city, tenure and spend, but not on age."""
    rows: list[dict[str, object]] = []
    for number in range(first, first + count):
        plan = rng.choices(list(PLANS), [5, 3, 2])[0]
        city = rng.choices(range(len(CITIES)), [1 / (rank + 1) for rank in range(len(CITIES))])[0]
        months = int(rng.expovariate(1 / 18))
        spend = round(rng.lognormvariate(3.4, 0.45), 2)
        logit = PLANS[plan] + 1.2 * math.sin(2.4 * city) - 0.05 * months + 0.02 * spend - 0.9
        rows.append(
            {
                "customer": f"c{number:04}",
                "age": rng.randint(18, 79) if rng.random() > 0.08 else "",
                "months": months,
                "spend": spend,
                "plan": plan,
                "city": CITIES[city],
                "churned": int(rng.random() < 1 / (1 + math.exp(-logit))),
            }
        )
    return rows


def write(name: str, rows: list[dict[str, object]], columns: list[str]) -> None:
    with (Path(__file__).parent / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    rng = random.Random(7)
    train = customers(1, 1000, rng)
    new = customers(1001, 5, rng)
    new[3]["age"] = ""
    new[4]["city"] = "Tartu"
    write("train.csv", train, list(train[0]))
    write("new.csv", new, list(new[0])[:-1])


if __name__ == "__main__":
    main()
