"""Reading the Translator bundle of a project named `g`."""

import io
import tarfile

import pyarrow as pa


def members_of(folder):
    with pa.input_stream(folder / "g.tar.zst") as stream, tarfile.open(fileobj=io.BytesIO(stream.read())) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar}
