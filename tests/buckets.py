"""An S3 server on the loopback interface, with settings that keep botocore from any other host."""

import os
import uuid
from contextlib import contextmanager
from unittest import mock


@contextmanager
def local_bucket():
    """Its file system, and the URL of an empty bucket."""
    import s3fs
    from moto.server import ThreadedMotoServer

    settings = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    settings |= dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy")
    settings |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
    settings |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
    with mock.patch.dict(os.environ, {**settings, "no_proxy": "127.0.0.1"}, clear=True):
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        try:
            s3fs.S3FileSystem.clear_instance_cache()
            s3, url = s3fs.S3FileSystem(use_listings_cache=False), f"s3://b{uuid.uuid4().hex}"
            s3.mkdir(url)
            yield s3, url
        finally:
            s3fs.S3FileSystem.clear_instance_cache()
            server.stop()
