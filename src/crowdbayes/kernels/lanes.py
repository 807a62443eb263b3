"""A vector of 32-bit integers for Numba. LLVM maps it to AVX-512, AVX2, NEON or plain registers, as it finds them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 32
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector(builder: Any, value: Any) -> Any:
    """A vector as it is, or an integer in every lane."""
    if value.type == _VECTOR:
        return value
    value = builder.trunc(value, _INT) if value.type.width > 32 else value
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), value, ir.Constant(_INT, 0))
    return builder.shuffle_vector(first, first, ir.Constant(_VECTOR, None))


def _operation(emit: Callable[..., Any]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *(_vector(builder, argument) for argument in arguments))

    return lower


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, start: Any) -> Any:
    """WIDTH entries of a contiguous int32 array, from a flat position."""

    def lower(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_pointer(context, builder, *call), align=4)

    return LANES(array, types.int64), lower


def _store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(_vector(builder, arguments[2]), _pointer(context, builder, signature, arguments), align=4)

    return types.none(array, types.int64, value), lower


def _add(_: Any, a: Any, b: Any) -> Any:
    return LANES(a, b), _operation(lambda builder, a, b: builder.add(a, b))


def _masked(_: Any, a: Any, mask: Any) -> Any:
    return LANES(a, mask), _operation(lambda builder, a, mask: builder.and_(a, mask))


def _shifted(_: Any, a: Any, bits: Any) -> Any:
    """To the right, keeping the sign."""
    return LANES(a, bits), _operation(lambda builder, a, bits: builder.ashr(a, bits))


def _if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.icmp_signed(">", a, b), then, otherwise)

    return LANES(a, b, then, otherwise), _operation(emit)


load, store, add, masked, shifted, if_greater = map(intrinsic, (_load, _store, _add, _masked, _shifted, _if_greater))
