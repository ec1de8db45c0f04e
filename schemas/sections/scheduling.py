"""The keys of a table that say when it is cleaned, and who is told."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from farout.errors import did_you_mean
from farout.schemas.duration import Duration, as_timedelta
from farout.settings import Names, Settings, listed, switched

_CRON_NAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}
_CRON_NAMES |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *"}


def _valid_cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    advice = 'Give five fields, such as "0 2 * * *" for 02:00 every day.'
    if text not in _CRON_NAMES:
        if len(text.split()) != 5:
            raise ValueError(f"{text!r} is not a cron expression. {advice}")
        try:
            CronSim(text, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"{text!r} is not a cron expression: {str(error).lower()}. {advice}") from None
        _check_prefect_takes(text)
    return text


def _check_prefect_takes(cron: str) -> None:
    """Refuse the forms that cronsim reads and Prefect's scheduler does not."""
    _, _, days, _, weekdays = (field.split(",") for field in cron.upper().split())
    if any("L" in day and day != "L" for day in days) or any(day.endswith("L") for day in weekdays):
        raise ValueError(f"Prefect cannot schedule {cron!r}. Use `L` only alone, as the day of the month.")
    if len({"#" in day for day in weekdays}) > 1:
        raise ValueError(f"Prefect cannot schedule {cron!r}. Put weekdays with `#` in a second schedule.")


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}. Give a name such as Europe/Paris or UTC.") from None


class Schedule(Settings):
    cron: Annotated[str, AfterValidator(_valid_cron)] | None = Field(
        default=None, description="A cron expression, such as `0 2 * * *`."
    )
    interval: Duration | None = Field(default=None, description="The time between runs, such as `15 min`.")
    timezone: Annotated[str, AfterValidator(_known_zone)] = Field(
        default="UTC", description="The time zone, such as `Europe/Paris`."
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("a schedule needs either `cron` or `interval`.")
        if self.interval and as_timedelta(self.interval) < timedelta(seconds=1):
            raise ValueError("the shortest interval is one second.")
        return self

    @property
    def anchor(self) -> datetime:
        """Intervals count from a Monday's midnight, so that a restart does not put the next run off."""
        return datetime(2024, 1, 1, tzinfo=ZoneInfo(self.timezone))

    def next_after(self, moment: datetime) -> datetime:
        from cronsim import CronSim

        # Prefect's times are a subclass with arithmetic of its own.
        moment = datetime.fromtimestamp(moment.timestamp(), ZoneInfo(self.timezone))
        if self.interval:
            every = as_timedelta(self.interval)
            # As in Prefect, whole days follow the local clock, and shorter intervals the time elapsed.
            anchor = self.anchor if every.days else self.anchor.astimezone(UTC)
            return anchor + ((moment - anchor) // every + 1) * every
        assert self.cron
        return next(CronSim(_CRON_NAMES.get(self.cron, self.cron), moment), datetime.max.replace(tzinfo=UTC))


def _schedule_alone(given: Any) -> Any:
    if isinstance(given, dict | Schedule):
        return given
    text = str(given)
    return {"interval" if text[:1].isdigit() and len(text.split()) <= 2 else "cron": text}


class Watch(Settings):
    settle: Duration = Field(default="5s", description="How long a changed source must stay as it is.")
    interval: Duration | None = Field(
        default=None, description="The time between looks. Default: `1s` on disk, `1 min` on S3."
    )


def _webhook(url: str) -> str:
    if not url.startswith(("https://", "http://", "${")):
        raise ValueError("give the webhook's URL, or a reference to it such as ${SLACK_WEBHOOK}.")
    return url


class SchedulingKeys(Settings):
    schedule: Annotated[
        list[Annotated[Schedule, BeforeValidator(_schedule_alone)]], BeforeValidator(listed)
    ] = Field(default=[], description="When `farout serve` runs it: cron expressions or intervals.")
    watch: Annotated[Watch | None, BeforeValidator(switched)] = Field(
        default=None, description="`true` runs it when its source files have changed and settled."
    )
    after: Names = Field(default=[], description="Run it whenever one of these tables has new clean rows.")
    after_review: bool = Field(default=True, description="Under `farout serve`, run it after a review.")
    notify: Annotated[str, AfterValidator(_webhook)] | None = Field(
        default=None, description="A Slack-compatible webhook, told of incidents and changes of state."
    )


def running_order(tables: Mapping[str, SchedulingKeys]) -> list[str]:
    """Order the tables as in the config, except that each follows those in its `after`."""
    for name, table in tables.items():
        for earlier in table.after:
            if earlier not in tables:
                hint = did_you_mean(earlier, tables)
                raise ValueError(f"{name!r} is to run after {earlier!r}, which is not a table here. {hint}")
    try:
        TopologicalSorter({name: table.after for name, table in tables.items()}).prepare()
    except CycleError as error:
        raise ValueError(f"`after` goes in a circle: {' -> '.join(error.args[1])}. Remove one.") from None
    order: dict[str, None] = {}

    def place(name: str) -> None:
        if name not in order:
            for earlier in tables[name].after:
                place(earlier)
            order[name] = None

    for name in tables:
        place(name)
    return list(order)
