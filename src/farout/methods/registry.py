"""Every method, by its name in the config."""

from farout.methods.auto import Auto
from farout.methods.base import Method
from farout.methods.fences.adjusted_boxplot import AdjustedBoxplot
from farout.methods.fences.bounds import Bounds
from farout.methods.fences.esd import Esd
from farout.methods.fences.gap import Gap
from farout.methods.fences.iqr import Iqr
from farout.methods.fences.log_iqr import LogIqr
from farout.methods.fences.lognormal import LogNormal
from farout.methods.fences.mad import Mad
from farout.methods.fences.percentile import Percentile
from farout.methods.fences.zscore import ZScore
from farout.methods.multivariate.cluster import Cluster
from farout.methods.multivariate.isolation_forest import IsolationForest
from farout.methods.multivariate.mahalanobis import Mahalanobis
from farout.methods.multivariate.residual import Residual
from farout.methods.ordered.flatline import Flatline
from farout.methods.ordered.hampel import Hampel
from farout.registry import by_name

METHODS: dict[str, type[Method]] = by_name(
    [
        Auto,
        Iqr,
        LogIqr,
        ZScore,
        LogNormal,
        Mad,
        AdjustedBoxplot,
        Percentile,
        Bounds,
        Gap,
        Esd,
        Hampel,
        Flatline,
        Residual,
    ]
)
DEFAULT_METHOD: Method = Auto()

MULTIVARIATE: dict[str, type[Method]] = by_name([Mahalanobis, Cluster, IsolationForest])
"""Methods that judge several columns together. Each has a `columns` setting."""
