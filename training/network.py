"""Fit the classifier's network."""

import numpy as np

NOISE, TABLE_NOISE = 0.15, 0.4
LAYERS, EPOCHS, NETWORKS = (64, 24), 24, 3


def trained(cells, names):
    """Several networks as one, whose output is the mean of their log odds. One alone is erratic."""
    from scipy.linalg import block_diag
    from sklearn.neural_network import MLPClassifier

    inputs, networks = cells[names].to_numpy(np.float32), []
    for seed in range(NETWORKS):
        network = MLPClassifier(
            LAYERS, alpha=0.03, batch_size=512, learning_rate_init=0.004, random_state=seed
        )
        rng = np.random.default_rng(seed)
        for epoch in range(EPOCHS):
            network.partial_fit(_blurred(inputs, names, rng), cells["wrong"], cells["weight"], classes=[0, 1])
            network._optimizer.learning_rate_init = 0.004 * (1 - epoch / EPOCHS) ** 2
        networks.append(network)
    first, second, last = zip(*(network.coefs_ for network in networks), strict=True)
    *hidden, output = zip(*(network.intercepts_ for network in networks), strict=True)
    weights = [np.hstack(first), block_diag(*second), np.vstack(last) / NETWORKS]
    biases = [*map(np.concatenate, hidden), np.mean(output, axis=0)]
    plain = {"weights": weights, "biases": biases}
    return {"features": names} | {
        key: [a.astype(float).round(4).tolist() for a in plain[key]] for key in plain
    }


def _blurred(inputs, names, rng):
    """The features with noise: most on those that a whole table shares, by which a network would learn it."""
    blurred = inputs + NOISE * rng.standard_normal(inputs.shape, np.float32) * (inputs != 0)
    for i, name in enumerate(names):
        if name.endswith(("sample_size", "error_rate", "tail_length", "sharpness", "_size")):
            blurred[:, i] += TABLE_NOISE * rng.standard_normal(len(inputs), np.float32) * (inputs[:, i] != 0)
    return blurred
