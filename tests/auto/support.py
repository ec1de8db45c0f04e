import numpy as np
import pandas as pd

import farout


def flagged(data, **keys):
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame({"x": np.array(data, float)})
    columns = [name for name in frame if name not in (*keys.get("group_by", []), keys.get("order_by"))]
    return farout.clean(frame, **{"columns": columns, "method": "auto"} | keys).flagged


def mistakes(data, **keys):
    found = flagged(data, **keys)
    return found[found["cause"] != "natural"]


def cells(found):
    return set(zip(found["row"] - 1, found["column"], strict=True))


def rows(data, **keys):
    return set(mistakes(data, **keys)["row"] - 1)


def f1(found, wrong):
    return 2 * len(set(found) & set(wrong)) / (len(set(found)) + len(set(wrong)))
