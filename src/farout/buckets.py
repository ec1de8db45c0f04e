"""Clients for S3, Google Cloud Storage and Azure, through obstore."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from farout import secrets
from farout.errors import FaroutError, InputError, TransientError, did_you_mean

CLOUDS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "az": "azure", "abfs": "azure", "abfss": "azure"}
"""The kind of storage for each URL scheme."""

# farout's option names, and obstore's for them. obstore's other names pass through.
_COMMON = {"endpoint": "endpoint", "anonymous": "skip_signature", "instance_role": "instance_role"}
_OPTIONS = {
    "s3": _COMMON
    | {"access_key": "access_key_id", "secret_key": "secret_access_key"}
    | {name: name for name in ("region", "session_token")},
    "gcs": _COMMON
    | {"endpoint": "base_url"}
    | {name: name for name in ("service_account", "service_account_key", "bearer_token")},
    "azure": _COMMON | {name: name for name in ("account_name", "account_key", "sas_token", "use_azure_cli")},
}
# An option or a variable that ends like this gives the client a credential, or says that it needs none.
_CREDENTIAL = re.compile(
    r"(key|token|secret|credentials|service_account(_path)?|token_file|azure_cli|emulator|skip_signature)$"
)
_VARIABLES = {"gcs": "GOOGLE_", "azure": "AZURE_"}
_ENDPOINT_VARIABLES = {
    "s3": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "gcs": ("GOOGLE_BASE_URL",),
    "azure": ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
}
_RETRIES = {"max_retries": 5, "retry_timeout": timedelta(minutes=2)}
# The default limit is 30 seconds for a whole request, which a large object outlasts.
_TIMEOUTS = {"timeout": timedelta(hours=6), "read_timeout": timedelta(minutes=1)}
_PASSING = re.compile(
    r"HTTP error|error sending request|ConnectionError|Timeout|status code: (5\d\d|408|429)"
)


def explain(subject: str, detail: str) -> FaroutError:
    """Return farout's error for a failure of the storage client, or of a library that is built on it."""
    detail = " ".join(detail.partition("\n\nDebug source")[0].split())
    problem = secrets.scrub(f"Cannot use {subject}: {detail.rstrip('.')}.")
    if _PASSING.search(detail):
        return TransientError(f"{problem} Check the network and the address in `options`.")
    return InputError(f"{problem} Check the path, and any credentials in `options`.")


def is_remote(location: str) -> bool:
    scheme, separator, _ = location.partition("://")
    return bool(separator) and scheme.lower() in CLOUDS


@dataclass(frozen=True)
class Bucket:
    """A place in a bucket or container. It can be pickled."""

    root: str
    """The bucket's own URL, such as `s3://lake`."""
    key: str
    """The path inside the bucket, with no slash at either end."""
    settings: dict[str, str] = field(repr=False)

    @classmethod
    def at(cls, url: str, options: Mapping[str, str] | None = None) -> Bucket:
        """Parse a URL whose `${...}` references are already expanded. Those in `options` are not."""
        scheme, _, rest = url.partition("://")
        name, _, key = rest.partition("/")
        cloud = CLOUDS[scheme := scheme.lower()]
        if not re.fullmatch(r"[\w.-]+(@[\w.-]+)?" if cloud == "azure" else r"[\w.-]+", name):
            raise InputError(f"Write the address as {scheme}://BUCKET/PATH, with credentials in `options`.")
        given = secrets.expand_options(dict(options or {}))
        settings = {
            _OPTIONS[cloud].get(option, option.lower().removeprefix("aws_")): value
            for option, value in given.items()
        }
        if endpoint := next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES[cloud])), None):
            settings.setdefault(_OPTIONS[cloud]["endpoint"], endpoint)
        if "://" not in settings.get("endpoint", "://"):
            settings["endpoint"] = f"https://{settings['endpoint']}"
        return cls(f"{scheme}://{name}", key.strip("/"), settings)

    @property
    def cloud(self) -> str:
        return CLOUDS[self.root.partition("://")[0]]

    def url(self, key: str | None = None) -> str:
        return f"{self.root}/{self.key if key is None else key}"

    def with_key(self, key: str) -> Bucket:
        """Return another place in this bucket, which shares this one's client."""
        other = Bucket(self.root, key.strip("/"), self.settings)
        vars(other).update(store=self.store, _access=self._access)
        return other

    def beside(self, url: str) -> Bucket:
        """Return the place at a URL, reached with the same settings."""
        root, key = re.split(r"(?<![:/])/", f"{url}/", maxsplit=1)
        return self.with_key(key) if root == self.root else Bucket(root, key.strip("/"), self.settings)

    @cached_property
    def store(self) -> Any:
        """An obstore store for the whole bucket. It retries what may pass, such as a 503."""
        from obstore.store import from_url

        config, provider = self._access
        arguments = {
            "config": {name: value for name, value in config.items() if name != "allow_http"},
            "client_options": _TIMEOUTS | {"allow_http": config["allow_http"] == "true"},
            "retry_config": _RETRIES,
            "credential_provider": provider,
        }
        with self.explained():
            return from_url(self.root, **arguments)

    def storage_options(self) -> dict[str, str]:
        """Return the settings for deltalake, which is built on the same client."""
        config, provider = self._access
        current = provider() if provider else {}
        keys = {name: value for name, value in current.items() if isinstance(value, str)}
        return config | keys | {"max_retries": str(_RETRIES["max_retries"]), "timeout": "6h"}

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the client's errors into farout's own, without secrets."""
        from obstore.exceptions import BaseError, UnknownConfigurationKeyError

        try:
            yield
        except UnknownConfigurationKeyError as error:
            name = str(error).split("'")[1]
            advice = did_you_mean(name, _OPTIONS[self.cloud])
            raise InputError(f"{self.root} takes no option {name!r}. {advice}") from None
        except (BaseError, FileNotFoundError) as error:
            if getattr(error, "errno", None):  # from the local disk
                raise
            raise explain(self.url(), str(error)) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Bucket, (self.root, self.key, self.settings)

    @cached_property
    def _access(self) -> tuple[dict[str, str], Any]:
        """Return the client's config, and a function that gives fresh credentials if the config has none.

        A client with no credentials would ask the cloud's metadata address, so that takes `instance_role`.
        """
        config = {name: value for name, value in self.settings.items() if value.lower() != "false"}
        instance_role = config.pop("instance_role", None) is not None
        endpoint = config.get(_OPTIONS[self.cloud]["endpoint"], "")
        config["allow_http"] = str(endpoint.startswith("http://") or "use_emulator" in config).lower()
        if self.cloud == "s3":
            if "access_key_id" in config or "skip_signature" in config:
                return config, None
            region, provider = _aws_profile(config.pop("profile", None), instance_role)
            if provider:
                return ({"region": region} if region else {}) | config, provider
        elif instance_role or _has_credentials(self.cloud, config):
            return config, None
        raise InputError(
            f"There are no credentials for {self.root}. Put them in `options` or in the cloud's usual "
            "variables. For a public bucket set `anonymous: true` there, and to use this machine's own "
            "role, `instance_role: true`."
        )


def _has_credentials(cloud: str, config: dict[str, str]) -> bool:
    variables = (name.lower() for name in os.environ if name.startswith(_VARIABLES[cloud]))
    named = (name for name in (*config, *variables) if not name.endswith(("api_key", "encryption_key")))
    gcloud_login = Path("~/.config/gcloud/application_default_credentials.json").expanduser()
    return any(map(_CREDENTIAL.search, named)) or (cloud == "gcs" and gcloud_login.is_file())


def _aws_profile(profile: str | None, instance_role: bool) -> tuple[str | None, Any]:
    """Return the region and a credential provider from AWS's variables, profiles and single sign-on."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise InputError(f"Cannot get AWS credentials: {error}. Check your AWS profile.") from None

    def provider() -> dict[str, Any]:
        with explained():
            current = credentials.get_frozen_credentials()
        secrets.remember(current.secret_key)
        keys = {"access_key_id": current.access_key, "secret_access_key": current.secret_key}
        return keys | {"token": current.token, "expires_at": datetime.now(UTC) + timedelta(minutes=9)}

    with explained():
        session = Session(profile=profile)
        if not instance_role and os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
            session.get_component("credential_provider").remove("iam-role")
        credentials = session.get_credentials()
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
    return region, provider if credentials else None
