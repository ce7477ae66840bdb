"""The public files that accuracy is measured on, and how each is split."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

SEEDS = 3


@dataclass(frozen=True)
class Task:
    """Some rows, and the column to predict from the others."""

    name: str
    target: str
    read: Callable[[Path], pd.DataFrame]
    is_binary: bool = False
    by_time: bool = False

    def splits(self, directory: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Three quarters of the rows to train on, and the rest: at random for each seed, or else the latest."""
        frame = self.read(directory)
        if self.by_time:
            yield train_test_split(frame, shuffle=False)
            return
        for seed in range(SEEDS):
            yield train_test_split(frame, random_state=seed, stratify=frame[self.target] if self.is_binary else None)


def titanic(directory: Path) -> pd.DataFrame:
    return pd.read_csv(directory / "titanic_train.csv").drop(columns="PassengerId")


def seoul(directory: Path) -> pd.DataFrame:
    return pd.read_csv(directory / "seoul_apt_sales_202307_cp949.csv", encoding="cp949", thousands=",")


def salaries(directory: Path) -> pd.DataFrame:
    return pd.read_csv(directory / "employee_salaries.csv", parse_dates=["date_first_hired"])


def telco(directory: Path) -> pd.DataFrame:
    frame = pd.read_csv(directory / "telco_churn.csv", na_values=[" "]).drop(columns="customerID")
    return frame.assign(Churn=(frame["Churn"] == "Yes").astype(int))


def games(directory: Path) -> pd.DataFrame:
    frame = pd.read_csv(directory / "videogame_sales.csv")
    return frame[["Name", "Platform", "Year", "Genre", "Publisher"]].assign(log_sales=np.log(frame["Global_Sales"]))


def amazon(directory: Path) -> pd.DataFrame:
    """The ids are marked as categories, or the peers would take them for amounts."""
    frame = pd.read_csv(directory / "amazon_train.csv", dtype=str)
    return frame.astype("category").assign(ACTION=frame["ACTION"].astype(int))


def bike(directory: Path) -> pd.DataFrame:
    """One timestamp stands for the date, the hour and every other calendar column."""
    frame = pd.read_csv(directory / "bike_hour.csv")
    time = pd.to_datetime(frame["dteday"], format="%d/%m/%Y") + pd.to_timedelta(frame["hr"], unit="h")
    kept = ["weathersit", "temp", "atemp", "hum", "windspeed", "cnt"]
    return frame[kept].assign(time=time)


def bank(directory: Path) -> pd.DataFrame:
    frame = pd.read_csv(directory / "bank.csv", sep=";")
    return frame.assign(y=(frame["y"] == "yes").astype(int))


AVERAGED = [
    Task("Titanic", "Survived", titanic, is_binary=True),
    Task("Seoul", "거래금액(만원)", seoul),
    Task("Salaries", "current_annual_salary", salaries),
    Task("Telco", "Churn", telco, is_binary=True),
    Task("Games", "log_sales", games),
    Task("Amazon", "ACTION", amazon, is_binary=True),
]
OTHERS = [Task("Bike", "cnt", bike, by_time=True), Task("Bank", "y", bank, is_binary=True)]
