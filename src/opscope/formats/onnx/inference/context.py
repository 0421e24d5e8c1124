"""What a node's meaning depends on besides its operands: the opsets, and the attributes of the call."""

from dataclasses import dataclass
from typing import Any

from opscope.formats.onnx.messages import parse


@dataclass(frozen=True)
class Context:
    opsets: dict[str, int]
    # Inside a function: the serialized attributes of this call, with the defaults, by name.
    bound: dict[str, bytes] | None = None

    def attributes(self, message: Any) -> list[bytes]:
        """A node's serialized attributes. A reference gives way to its target, or goes if it has none."""
        written: list[bytes] = message.attribute[:]
        if self.bound is None:
            return written
        resolved = []
        for data in written:
            attribute = parse("AttributeProto", data)
            if not attribute.ref_attr_name:
                resolved.append(data)
            elif attribute.ref_attr_name in self.bound:
                target = parse("AttributeProto", self.bound[attribute.ref_attr_name])
                target.name = attribute.name
                resolved.append(target.SerializeToString())
        return resolved
