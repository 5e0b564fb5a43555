"""Objects in a bucket, through plain S3 calls."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error

from cropscout.errors import Code, CropScoutError
from cropscout.settings import Settings

_FULL = {"XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded"}


class S3Store:
    def __init__(self, settings: Settings) -> None:
        endpoint, secret = settings.s3_endpoint, settings.s3_secret_key
        assert endpoint and secret
        self._bucket = settings.s3_bucket
        self._client = Minio(
            endpoint=urllib3.util.parse_url(str(endpoint)).netloc or "",
            access_key=settings.s3_access_key,
            secret_key=secret.get_secret_value(),
            secure=endpoint.scheme == "https",
            region=settings.s3_region,
            # The client's own defaults wait for minutes. Callers retry, so fail early.
            http_client=urllib3.PoolManager(
                maxsize=4 * settings.workers,
                timeout=urllib3.Timeout(connect=3, read=30),
                retries=urllib3.Retry(total=1),
            ),
        )

    def put(self, key: str, content: bytes) -> None:
        with _translated():
            # One part, so that a crash leaves no half-finished multipart upload.
            part_size = max(len(content), 5 * 2**20)
            self._client.put_object(
                self._bucket, key, io.BytesIO(content), len(content), part_size=part_size
            )

    def get(self, key: str) -> bytes | None:
        with _translated():
            try:
                return self._client.get_object(self._bucket, key).read()
            except S3Error as error:
                if error.code == "NoSuchKey":
                    return None
                raise

    def delete(self, key: str) -> None:
        with _translated():
            self._client.remove_object(self._bucket, key)

    def prepare(self) -> None:
        with _translated():
            if not self._client.bucket_exists(self._bucket):
                try:
                    self._client.make_bucket(self._bucket)
                except S3Error as error:
                    if error.code != "BucketAlreadyOwnedByYou":  # another replica was quicker
                        raise


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except S3Error as error:
        if error.code in _FULL:
            raise CropScoutError(Code.STORAGE_FULL, "the object store is full") from error
        raise CropScoutError(Code.UNAVAILABLE, f"the object store said {error.code}") from error
    except (MinioException, urllib3.exceptions.HTTPError) as error:
        raise CropScoutError(Code.UNAVAILABLE, "the object store cannot be reached") from error
