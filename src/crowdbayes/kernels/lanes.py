"""Vectors for Numba: of 32-bit integers, and of doubles. LLVM maps them to AVX-512, AVX2, NEON or plain registers.

A number among an operation's arguments stands in every lane.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

REAL_WIDTH = 16
_INT = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, real: bool, width: int) -> None:
        self.real, self.vector = real, ir.VectorType(ir.DoubleType() if real else _INT, width)
        super().__init__(name=f"Lanes({real}, {width})")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lanes, (self.real, self.vector.count)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _kind(*arguments: Any) -> _Lanes:
    return next(one for one in arguments if isinstance(one, _Lanes))


def _vector(builder: Any, value: Any, kind: _Lanes) -> Any:
    if value.type == kind.vector:
        return value
    value = value if kind.real or value.type.width == 32 else builder.trunc(value, _INT)
    first = builder.insert_element(ir.Constant(kind.vector, ir.Undefined), value, ir.Constant(_INT, 0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, kind.vector.count), None))


def _operation(emit: Callable[..., Any], *given: Any, gives: Any = None) -> Any:
    kind = _kind(*given)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *(_vector(builder, argument, kind) for argument in arguments))

    return (gives or kind)(*given), lower


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: _Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.vector.as_pointer())


def of_width(width: int, real: bool = False) -> tuple[Any, Any]:
    """Two functions that make such a vector: of a contiguous array's entries from a flat position, and of zeros."""
    kind = _Lanes(real, width)

    def load(_: Any, array: Any, start: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_pointer(context, builder, signature, arguments, kind), align=4)

        return kind(array, types.int64), lower

    def zeros(_: Any) -> Any:
        return kind(), lambda *_: ir.Constant(kind.vector, None)

    return intrinsic(load), intrinsic(zeros)


def _store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, value), align=4)

    return types.none(array, types.int64, value), lower


def _sum(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if a.type.element == _INT else builder.fadd(a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.icmp_signed(">", a, b) if a.type.element == _INT else builder.fcmp_ordered(">", a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_greater(builder, a, b), a, b)


def _folded(builder: Any, combine: Callable[..., Any], a: Any) -> Any:
    """Half with half, so that every processor rounds alike."""
    while (half := a.type.count // 2) > 0:
        halves = (ir.Constant(ir.VectorType(_INT, half), list(range(at, at + half))) for at in (0, half))
        a = combine(builder, *(builder.shuffle_vector(a, a, lanes) for lanes in halves))
    return builder.extract_element(a, ir.Constant(_INT, 0))


def _add(_: Any, a: Any, b: Any) -> Any:
    return _operation(_sum, a, b)


def _most(_: Any, a: Any, b: Any) -> Any:
    return _operation(_larger, a, b)


def _if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _operation(
        lambda builder, a, b, *rest: builder.select(_greater(builder, a, b), *rest), a, b, then, otherwise
    )


def _n_greater(_: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        flags = builder.bitcast(_greater(builder, a, b), ir.IntType(a.type.count))
        return builder.ctpop(builder.zext(flags, ir.IntType(64)))

    return _operation(emit, a, b, gives=types.int64)


def _magnitude(_: Any, a: Any) -> Any:
    """Of integers that were rounded down, rounded down."""
    return _operation(lambda builder, a: _larger(builder, a, builder.not_(a)), a)


def _masked(_: Any, a: Any, mask: Any) -> Any:
    return _operation(lambda builder, a, mask: builder.and_(a, mask), a, mask)


def _shifted(_: Any, a: Any, bits: Any) -> Any:
    """To the right, keeping the sign."""
    return _operation(lambda builder, a, bits: builder.ashr(a, bits), a, bits)


def _times(_: Any, a: Any, b: Any) -> Any:
    return _operation(lambda builder, a, b: builder.mul(a, b) if a.type.element == _INT else builder.fmul(a, b), a, b)


def _total(_: Any, a: Any) -> Any:
    """Of doubles, as is the next."""
    return _operation(lambda builder, a: _folded(builder, _sum, a), a, gives=types.float64)


def _highest(_: Any, a: Any) -> Any:
    return _operation(lambda builder, a: _folded(builder, _larger, a), a, gives=types.float64)


load = of_width(REAL_WIDTH, real=True)[0]
store, add, most, if_greater, n_greater = map(intrinsic, (_store, _add, _most, _if_greater, _n_greater))
magnitude, masked, shifted, times, total, highest = map(
    intrinsic, (_magnitude, _masked, _shifted, _times, _total, _highest)
)
