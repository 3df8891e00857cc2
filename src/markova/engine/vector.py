"""A vector of LANES doubles with Python's operators, for use inside kernels. Only this file knows LLVM.

A *tiled* array is C-contiguous and its last axis has LANES entries; `load(a, t, k)` is `a[t, k, :]`.
A number stands for that number in every lane. LLVM maps a vector onto whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from markova.engine.compiling import has_wide_registers

LANES = 16 if has_wide_registers() else 8  # two registers of AVX-512 or of AVX2

Vector = Any  # in annotations: a vector, or the mask that comparing vectors gives

_I32 = ir.IntType(32)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_SINGLES = ir.VectorType(ir.FloatType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(_I32, LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)


class _LanesType(types.Type):
    pass


_VECTOR, _MASK = _LanesType(f"vector{LANES}"), _LanesType(f"mask{LANES}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == _VECTOR else _BITS)


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _LanesType):
        return value
    first = builder.insert_element(_DOUBLES(None), context.cast(builder, value, kind, types.float64), _I32(0))
    return builder.shuffle_vector(first, first, _INDICES([0] * LANES))


def _lanewise(result: Any, emit: Callable[..., Any], name: Any = None) -> Any:
    """Teach Numba a function of up to three vectors: the operator `name`, or else a new function."""
    function = name or (lambda *_: None)

    def typer(x: Any, y: Any = None, z: Any = None) -> Any:
        return result if name is None or isinstance(x, _LanesType) or isinstance(y, _LanesType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(signature.args, values, strict=True)))

    type_callable(function)(lambda _: typer)
    operands = [(_LanesType,), (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]
    for kinds in operands if name else [(types.VarArg(types.Any),)]:
        lower_builtin(function, *kinds)(lower)
    return function


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"])  # lets x * y + z fuse


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda b, x, y: b.fcmp_ordered(relation, x, y)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(_VECTOR, _arithmetic(_instruction), getattr(operator, _name))
    _lanewise(_VECTOR, _arithmetic(_instruction), getattr(operator, f"i{_name}"))
for _name, _relation in {"lt": "<", "le": "<=", "eq": "==", "gt": ">", "ge": ">="}.items():
    _lanewise(_MASK, _comparison(_relation), getattr(operator, _name))
_lanewise(_MASK, lambda b, x, y: b.and_(x, y), operator.and_)
_lanewise(_MASK, lambda b, x, y: b.or_(x, y), operator.or_)
_lanewise(_VECTOR, lambda b, x: b.bitcast(b.and_(b.bitcast(x, _WORDS), _WORDS([2**63 - 1] * LANES)), _DOUBLES), abs)


def _sum_lanes(builder: Any, x: Any) -> Any:
    while (half := x.type.count // 2) > 0:
        picks = ir.VectorType(_I32, half)
        x = builder.fadd(*(builder.shuffle_vector(x, x, picks(list(range(i, i + half)))) for i in (0, half)))
    return builder.extract_element(x, _I32(0))


def _mask_is(relation: str, bits: int) -> Callable[..., Any]:
    word = ir.IntType(LANES)
    return lambda b, mask: b.icmp_unsigned(relation, b.bitcast(mask, word), word(bits))


def _shift_bits(instruction: str) -> Callable[..., Any]:
    return lambda b, x: b.bitcast(getattr(b, instruction)(b.bitcast(x, _WORDS), _WORDS([52] * LANES)), _DOUBLES)


def _bitwise(instruction: str) -> Callable[..., Any]:
    return lambda b, x, y: b.bitcast(getattr(b, instruction)(b.bitcast(x, _WORDS), b.bitcast(y, _WORDS)), _DOUBLES)


def _rough_inverse_root(builder: Any, x: Any) -> Any:
    root = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_SINGLES, [_SINGLES]), f"llvm.sqrt.v{LANES}f32"
    )
    return builder.fpext(
        builder.fdiv(_SINGLES([1.0] * LANES), builder.call(root, [builder.fptrunc(x, _SINGLES)])), _DOUBLES
    )


rough_inverse_root = _lanewise(_VECTOR, _rough_inverse_root)  # 1 / √x, in single precision
splat = _lanewise(_VECTOR, lambda b, x: x)
where = _lanewise(_VECTOR, lambda b, mask, x, y: b.select(mask, x, y))
maximum = _lanewise(_VECTOR, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))  # y where either is NaN
minimum = _lanewise(_VECTOR, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))  # y where either is NaN
is_nan = _lanewise(_MASK, lambda b, x: b.fcmp_unordered("uno", x, x))
sum_lanes = _lanewise(types.float64, _sum_lanes)
any_lane = _lanewise(types.boolean, _mask_is("!=", 0))
every_lane = _lanewise(types.boolean, _mask_is("==", -1))
# Move every lane one place up or down; the second argument fills the lane left empty.
shift_up = _lanewise(_VECTOR, lambda b, x, y: b.shuffle_vector(x, y, _INDICES([LANES, *range(LANES - 1)])))
shift_down = _lanewise(_VECTOR, lambda b, x, y: b.shuffle_vector(x, y, _INDICES([*range(1, LANES + 1)])))
# For exp and log: the bits of a double, moved between its low end and its exponent.
low_bits_to_exponent = _lanewise(_VECTOR, _shift_bits("shl"))
exponent_to_low_bits = _lanewise(_VECTOR, _shift_bits("lshr"))
bits_or = _lanewise(_VECTOR, _bitwise("or_"))
bits_and = _lanewise(_VECTOR, _bitwise("and_"))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    if kind.layout != "C":
        raise TypeError(f"a tiled array must be C-contiguous, not {kind}")
    array = context.make_array(kind)(context, builder, array)
    position, *rest = cgutils.unpack_tuple(builder, index)
    for extent, i in zip(cgutils.unpack_tuple(builder, array.shape)[1:-1], rest, strict=True):
        position = builder.add(builder.mul(position, extent), i)
    element = context.get_data_type(kind.dtype)
    first = builder.gep(array.data, [builder.mul(position, position.type(LANES))])
    return builder.bitcast(first, ir.VectorType(element, LANES).as_pointer())


def _indexed(index: Any) -> Any:
    return types.StarArgUniTuple(types.intp, len(index))


@intrinsic
def load(_: Any, array: Any, *index: Any) -> Any:
    """`array[*index, :]`: a vector from doubles or singles, a mask from booleans."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_address(context, builder, array, *values), align=1)
        if array.dtype == types.boolean:
            return builder.icmp_unsigned("!=", lanes, lanes.type(None))
        return builder.fpext(lanes, _DOUBLES) if array.dtype == types.float32 else lanes

    return (_MASK if array.dtype == types.boolean else _VECTOR)(array, _indexed(index)), lower


@intrinsic
def store(_: Any, value: Any, array: Any, *index: Any) -> Any:
    """`array[*index, :] = value`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[1:])
        lanes = _widen(context, builder, value, values[0])
        builder.store(builder.fptrunc(lanes, _SINGLES) if array.dtype == types.float32 else lanes, address, align=1)

    return types.void(value, array, _indexed(index)), lower


@intrinsic
def prefetch(_: Any, array: Any, *index: Any) -> Any:
    """Ask for `array[*index, :]` ahead of need. The index may be out of bounds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, array, *values), byte)
        for line in range(0, 8 * LANES, 64):  # to be read, kept in every cache, as data
            builder.call(hint, [builder.gep(address, [_I32(line)]), _I32(0), _I32(3), _I32(1)])

    return types.void(array, _indexed(index)), lower


def _entries(context: Any, builder: Any, table: Any, values: Any) -> list[Any]:
    """The address of `table[rows[lane], column]` for each lane."""
    matrix, rows, column = context.make_array(table)(context, builder, values[0]), values[1], values[2]
    width = _widen(context, builder, types.intp, builder.extract_value(matrix.shape, 1))
    starts, first = builder.fptosi(builder.fmul(rows, width), _INDICES), builder.gep(matrix.data, [column])
    offsets = (builder.extract_element(starts, _I32(lane)) for lane in range(LANES))
    return [builder.gep(first, [builder.zext(offset, column.type)]) for offset in offsets]


@intrinsic
def gather(_: Any, table: Any, rows: Any, column: Any) -> Any:
    """`table[rows[lane], column]` in each lane, from a C-contiguous matrix of fewer than 2³¹ entries.

    The caller keeps `rows` in bounds.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _DOUBLES(None)
        for lane, entry in enumerate(_entries(context, builder, table, values)):
            lanes = builder.insert_element(lanes, builder.load(entry), _I32(lane))
        return lanes

    return _VECTOR(table, _VECTOR, types.intp), lower


@intrinsic
def gather_pair(_: Any, table: Any, rows: Any, column: Any) -> Any:
    """`gather` of this column and the next, for the same number of loads."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def shuffled(x: Any, y: Any, picks: list[int]) -> Any:
            return builder.shuffle_vector(x, y, ir.VectorType(_I32, len(picks))(picks))

        def joined(parts: list[Any]) -> Any:
            while len(parts) > 1:
                picks = list(range(2 * parts[0].type.count))
                parts = [shuffled(x, y, picks) for x, y in zip(parts[::2], parts[1::2], strict=True)]
            return parts[0]

        pair = ir.VectorType(ir.DoubleType(), 2).as_pointer()
        pairs = [builder.load(builder.bitcast(e, pair), align=8) for e in _entries(context, builder, table, values)]
        even, odd = joined(pairs[::2]), joined(pairs[1::2])
        picks = [[n + side + lane for n in range(0, LANES, 2) for lane in (0, LANES)] for side in (0, 1)]
        return context.make_tuple(builder, signature.return_type, [shuffled(even, odd, own) for own in picks])

    return types.UniTuple(_VECTOR, 2)(table, _VECTOR, types.intp), lower
