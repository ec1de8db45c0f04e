"""The default method: a cell is flagged when an error explains its value better than chance does.

| Part | Folder | Gives |
|---|---|---|
| Traits and densities | `column` | How a column is written, and how right values spread around a prediction |
| Predictors | `predictors`, `series` | A centre and a spread for each cell, from one signal each |
| Shared errors | `shared` | Cells that are judged as one: codes, stuck runs, a group in another unit |
| The decision | `decision` | The odds of each kind of error, the cell to blame, the features, a flag |

`fitting` learns a `model`, which `storage` turns into plain data, and `scoring` applies it to `rows`.
"""

from farout.methods.auto.method import Auto

__all__ = ["Auto"]
