"""Saves a protobuf request in which a string is not UTF-8.

A length limit that cuts a character in half makes one, and protobuf's parser then refuses every span of the batch.
Strings and bytes are the same on the wire, so the request is read once more with bytes in place of its strings.
"""

from contextlib import suppress
from functools import cache
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass


def with_valid_text(descriptor: Any, body: bytes) -> bytes:
    """Puts U+FFFD in place of what is broken. Raises DecodeError if something else is wrong."""
    message = _lenient_class(descriptor).FromString(body)
    _mend(message, descriptor)
    return bytes(message.SerializeToString())


def _mend(message: Any, descriptor: Any) -> None:
    for lenient_field, value in message.ListFields():
        field = descriptor.fields_by_number[lenient_field.number]
        if field.type == field.TYPE_MESSAGE:
            for child in [value] if hasattr(value, "ListFields") else value:
                _mend(child, field.message_type)
        elif field.type == field.TYPE_STRING and type(value) is bytes:
            setattr(message, field.name, value.decode(errors="replace").encode())


@cache
def _lenient_class(descriptor: Any) -> Any:
    pool = DescriptorPool()
    _add(descriptor.file, pool)
    return GetMessageClass(pool.FindMessageTypeByName(descriptor.full_name))


def _add(file: Any, pool: DescriptorPool) -> None:
    with suppress(KeyError):
        pool.FindFileByName(file.name)
        return
    for dependency in file.dependencies:
        _add(dependency, pool)
    lenient = FileDescriptorProto.FromString(file.serialized_pb)
    kinds = list(lenient.message_type)
    for kind in kinds:
        kinds += kind.nested_type
        for field in kind.field:
            if field.type == FieldDescriptorProto.TYPE_STRING:
                field.type = FieldDescriptorProto.TYPE_BYTES
    pool.Add(lenient)
