"""Message classes from .proto text, by way of protoc."""

from pathlib import Path

from confluent_kafka.schema_registry.common.protobuf import decimal_pb2
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.type import date_pb2
from grpc_tools import protoc

INCLUDES = [Path(protoc.__file__).with_name("_proto"), Path(date_pb2.__file__).parents[2]]


def message_classes(folder, **files):
    """Compiles each NAME=text as NAME.proto. Returns a function from a message's full name to its class."""
    for name, text in files.items():
        (folder / f"{name}.proto").write_text(text)
    confluent = descriptor_pb2.FileDescriptorSet()
    confluent.file.add().ParseFromString(decimal_pb2.DESCRIPTOR.serialized_pb)
    (folder / "confluent.set").write_bytes(confluent.SerializeToString())
    options = [f"-I{path}" for path in [folder, *INCLUDES]]
    options += ["--include_imports", f"--descriptor_set_in={folder}/confluent.set", f"-o{folder}/all.set"]
    assert protoc.main(["protoc", *options, *(f"{name}.proto" for name in files)]) == 0
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((folder / "all.set").read_bytes()).file:
        pool.AddSerializedFile(file.SerializeToString())
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
