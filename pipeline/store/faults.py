"""Turns whatever the storage libraries raise into one line that names the place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError
from deltalake.exceptions import CommitFailedError, DeltaError
from pyarrow import ArrowInvalid

from pipeline.errors import StoreError

# deltalake joins an error to its causes with a coloured arrow, and may add a backtrace.
NEXT_CAUSE = re.compile(r"(?:\x1b\[\d+m)?↳\s*(?:\x1b\[\d+m)?")
BACKTRACE = re.compile(r"\n\s*0: .*", re.DOTALL)


@contextmanager
def explained(url: str) -> Iterator[None]:
    try:
        yield
    except CommitFailedError:
        raise  # A lost race, which is retried.
    except Exception as error:
        if not _is_of_storage(error):
            raise
        is_s3 = url.startswith("s3://")
        cure = "the network, the keys, the bucket and store.endpoint_url" if is_s3 else "its files and free space"
        raise StoreError(f"Cannot use {url}: {_in_brief(error)}. Check {cure}.") from error


def _is_of_storage(error: Exception) -> bool:
    # s3fs lets aiohttp's error through when a download breaks off. A store in a folder never imports aiohttp.
    is_of_http = type(error).__module__.startswith("aiohttp.")
    return is_of_http or isinstance(error, OSError | BotoCoreError | ClientError | DeltaError | ArrowInvalid)


def _in_brief(error: Exception) -> str:
    causes = NEXT_CAUSE.split(BACKTRACE.sub("", str(error)))
    return ": ".join(" ".join(cause.split()) for cause in causes).rstrip(".")
