"""The predictors that learn from a sample. `group` and `neighbours` come before them, from whole passes.

The classifier has the same features for each signal. Train it again after adding a new signal.
"""

from collections.abc import Callable, Iterator

from farout.methods.auto.predictors import balance, category, identity, limit, order, regression
from farout.methods.auto.predictors.base import Predictor
from farout.methods.auto.predictors.sample import Sample

LEARNERS: dict[str, Callable[[Sample], Iterator[Predictor]]] = {
    "category": category.learn,
    "regression": regression.learn,
    "identity": identity.learn,
    "balance": balance.learn,
    "order": order.learn,
    "limit": limit.learn,
}
