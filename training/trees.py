"""Fit the classifier's boosted trees."""

import numpy as np

from farout.methods.auto.classifier.trees import LEAVES

TREES = 320
RISING = (
    "_odds",
    "_distance",
    "lead",
    "log_ratio",
    "run_ratio",
    "run_power_of_ten",
    "series_return",
    "step_ratio",
)
FALLING = ("count_further", "share_further")
"""The probability may only rise, or fall, with features that end so. That holds on any table."""


def boosted(cells, names):
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(
        max_iter=TREES,
        learning_rate=0.1,
        max_leaf_nodes=LEAVES,
        min_samples_leaf=200,
        l2_regularization=5,
        max_features=0.2,
        max_bins=63,
        monotonic_cst=[name.endswith(RISING) - name.endswith(FALLING) for name in names],
        early_stopping=False,
        random_state=0,
    )
    return model.fit(cells[names].to_numpy(), cells["wrong"], cells["weight"] / cells["weight"].mean())


def as_plain(model, names):
    """The trees in the form that `Trees` reads."""
    splits, leaves = [], []

    def leaf_set(nodes, node):
        if node["is_leaf"]:
            leaves[-1].append(node["value"] + model._baseline_prediction.item() / model.n_iter_)
            return 1 << len(leaves[-1]) - 1
        left = leaf_set(nodes, nodes[node["left"]])
        # A threshold may be a value that many cells have, kept in single precision. Those stay on the left.
        threshold = round(float(node["num_threshold"]) + 1e-5, 6)
        splits.append((int(node["feature_idx"]), threshold, len(leaves) - 1, left))
        return left | leaf_set(nodes, nodes[node["right"]])

    for (tree,) in model._predictors:
        leaves.append([])
        leaf_set(tree.nodes, tree.nodes[0])
    plain = dict(
        zip(("feature", "threshold", "tree", "left"), zip(*sorted(splits), strict=True), strict=True)
    )
    padded = [np.pad(values, (0, LEAVES - len(values))).round(5).tolist() for values in leaves]
    return {"features": names, **plain, "leaves": padded}
