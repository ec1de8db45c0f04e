"""Write a proposal as commented YAML."""

from __future__ import annotations

from typing import Any

import yaml

from farout.onboarding.proposal import Proposal

TREATMENT_ADVICE = [
    "# Values are only flagged. Read the report, then choose what to do with the likely mistakes:",
    "# treat: {extreme: suggestion}           # put in the likely true value, where there is one",
    "# treat: {extreme: [suggestion, blank]}  # and blank the others",
]


def table_lines(source: Any, proposal: Proposal, contract: str, publish: Any, *, nightly: bool) -> list[str]:
    """Return one table's keys. Its partitions and target are only comments unless it is `nightly`."""
    key = "Names a row across runs." if proposal.key else "No id is unique."
    groups = (
        "Each value is judged within its group. These predict the measures best."
        if proposal.grouping.columns
        else "No column sets the measures clearly apart. Name one to judge each value within its group."
    )
    lines = [f"source: {inline(source)}", *_entry("key", proposal.key, key)]
    lines += _entry("group_by", proposal.grouping.columns, groups)
    if proposal.grouping.has_small_groups:
        lines.append("small_groups: parent  # a group with few rows is judged with the others")
    if proposal.order_by:
        lines.append(
            f"{'' if proposal.is_series else '# '}order_by: {inline(proposal.order_by)}  # for a time series"
        )
    lines += _entry("columns", proposal.measures, "The measures to assess.")
    lines += [
        f"#   not {inline(column)}: {' '.join(why.split())}" for column, why in proposal.left_out.items()
    ]
    lines += _entry("contract", contract, "A row that breaks it is quarantined.")
    if proposal.partition_by:
        why = "Later runs clean only the periods that are new or have changed."
        lines += _entry("partition_by", proposal.partition_by, why, active=nightly)
    return lines + _entry("publish", publish, "Where a run that passes puts the table.", active=nightly)


def contract_text(contract: dict[str, Any]) -> str:
    lines = ["# A Pandera schema of what held for every row. Loosen what was only chance.", "columns:"]
    lines += [f"  {inline(name)}: {inline(column)}" for name, column in contract["columns"].items()]
    lines += [f"unique: {inline(contract['unique'])}"] if "unique" in contract else []
    return "\n".join(lines) + "\n"


def _entry(key: str, value: Any, comment: str, *, active: bool = True) -> list[str]:
    return [f"# {comment}", f"{'' if value and active else '# '}{key}: {inline(value)}"]


class _OneLine(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if data.isprintable() else '"')


_OneLine.add_representer(str, _OneLine.represent_str)


def inline(value: Any) -> str:
    """Return YAML on one line, so that a name with a line break cannot escape from a comment."""
    text = yaml.dump(
        [value], Dumper=_OneLine, default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 30
    )
    return text.strip()[1:-1]
