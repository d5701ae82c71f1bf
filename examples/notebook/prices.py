"""A module of the project, for a notebook to import.

python3 -m venv .venv && .venv/bin/pip install -r requirements.txt
yarnctl notebook --memory 1GiB
"""


def with_tax(price: float, rate: float = 0.2) -> float:
    return round(price * (1 + rate), 2)
