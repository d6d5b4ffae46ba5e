# mypy: disable-error-code="untyped-decorator, misc, no-untyped-call, no-untyped-def"
"""linregress inside numba.njit. Numba imports this, through its entry point; fitline never does."""

import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, errors
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    overload,
    overload_attribute,
    register_jitable,
    register_model,
    typeof_impl,
    unbox,
)
from numba.np.numpy_support import as_dtype

from ._api.linregress import linregress
from ._kernel import kernel
from ._result.linregress_result import FIELDS, LinregressResult

# The kernel is called by symbol name, so that cached code links to the one in this process.
_SYMBOL = "fitline_fit_strided"
_HAS_NAN, _NO_MEMORY = 1, 6
_TUPLE_TYPE, _FIELDS_TYPE = types.UniTuple(types.float64, 5), types.UniTuple(types.float64, 6)
_INT = ir.IntType(32)


def init() -> None:
    binding.add_symbol(_SYMBOL, kernel.FIT_STRIDED)


class ResultType(types.IterableType):
    """A tuple of five items, with a sixth field as an attribute."""

    iterator_type = types.UniTupleIter(_TUPLE_TYPE)

    def __init__(self) -> None:
        super().__init__("LinregressResult")


_RESULT = ResultType()


@register_model(ResultType)
class ResultModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(
            manager, numba_type, [("items", _TUPLE_TYPE), ("intercept_stderr", types.float64)]
        )


make_attribute_wrapper(ResultType, "items", "_items")
make_attribute_wrapper(ResultType, "intercept_stderr", "intercept_stderr")


def _add_attribute(field_index: int) -> None:
    overload_attribute(ResultType, FIELDS[field_index])(
        lambda result: lambda result: result._items[field_index]
    )


for _field_index in range(5):
    _add_attribute(_field_index)


# Numba compares the signature of an overload with that of its result, annotations included.
@overload(operator.getitem)
def _getitem(result, index):
    return (lambda result, index: result._items[index]) if result == _RESULT else None


@overload(len)
def _len(result):
    return (lambda result: 5) if result == _RESULT else None


@lower_builtin("getiter", ResultType)
def _getiter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    items = cgutils.create_struct_proxy(_RESULT)(context, builder, arguments[0]).items
    return context.get_function("getiter", signature.return_type(_TUPLE_TYPE))(builder, [items])


def _pack_result(context: Any, builder: Any, values: list[Any]) -> Any:
    result = cgutils.create_struct_proxy(_RESULT)(context, builder)
    result.items = context.make_tuple(builder, _TUPLE_TYPE, values[:5])
    result.intercept_stderr = values[5]
    return result._getvalue()


def _create_result(items: tuple[float, ...], intercept_stderr: float) -> LinregressResult[Any]:
    return LinregressResult._make(np.array([*items, intercept_stderr]))


@box(ResultType)
def _box(numba_type: Any, value: Any, c: Any) -> Any:
    result = cgutils.create_struct_proxy(numba_type)(c.context, c.builder, value)
    objects = [c.box(_TUPLE_TYPE, result.items), c.box(types.float64, result.intercept_stderr)]
    constructor = c.pyapi.unserialize(c.pyapi.serialize_object(_create_result))
    boxed = c.pyapi.call_function_objargs(constructor, objects)
    for item in (constructor, *objects):
        c.pyapi.decref(item)
    return boxed


@typeof_impl.register(LinregressResult)
def _typeof(result: Any, context: Any) -> Any:
    return _RESULT if all(isinstance(value, float) for value in result._asdict().values()) else None


@unbox(ResultType)
def _unbox(numba_type: Any, result: Any, c: Any) -> Any:
    objects = [c.pyapi.object_getattr_string(result, name) for name in FIELDS]
    values = [c.pyapi.float_as_double(item) for item in objects]
    for item in objects:
        c.pyapi.decref(item)
    return NativeValue(_pack_result(c.context, c.builder, values), c.pyapi.c_api_error())


@intrinsic
def _call_kernel(typing: Any, x: Any, y: Any, length: Any, alternative: Any, omit: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        call_arguments = []
        for numba_type, value in zip(signature.args[:2], arguments[:2], strict=True):
            array = context.make_array(numba_type)(context, builder, value)
            dtype = as_dtype(numba_type.dtype)
            stride = builder.extract_value(array.strides, 0)
            broadcast = builder.icmp_signed("==", array.nitems, array.nitems.type(1))
            call_arguments += [builder.bitcast(array.data, cgutils.voidptr_t)]
            call_arguments += [builder.select(broadcast, stride.type(0), stride)]
            call_arguments += [_INT(dtype.num), _INT(dtype.itemsize)]
        out = cgutils.alloca_once(builder, context.get_value_type(_FIELDS_TYPE))
        call_arguments += [*arguments[2:], builder.bitcast(out, cgutils.voidptr_t)]
        prototype = ir.FunctionType(_INT, [item.type for item in call_arguments])
        status = builder.call(
            cgutils.get_or_insert_function(builder.module, prototype, _SYMBOL), call_arguments
        )
        result = _pack_result(context, builder, cgutils.unpack_tuple(builder, builder.load(out), 6))
        return context.make_tuple(builder, signature.return_type, [status, result])

    return_type = types.Tuple([types.int32, _RESULT])
    return return_type(x, y, types.intp, types.int32, types.int32), generate_code


def _compile_choice_lookup(value: Any, choices: tuple[str, ...]) -> Any:
    """Return a compiled function that gives the index of a string in three `choices`, or -1."""
    constant = getattr(value, "literal_value", getattr(value, "value", value))
    if isinstance(constant, str):  # A constant avoids a string comparison in every call.
        index = choices.index(constant) if constant in choices else -1
        return register_jitable(lambda text: index)
    first, second, third = choices
    return register_jitable(
        lambda text: 0 if text == first else 1 if text == second else 2 if text == third else -1
    )


@register_jitable
def _validate_and_fit(x: Any, y: Any, alternative_index: int, policy_index: int) -> Any:
    if alternative_index < 0:
        raise ValueError("`alternative` must be 'less', 'greater', or 'two-sided'.")
    if policy_index < 0:
        raise ValueError("nan_policy must be one of 'propagate', 'omit' and 'raise'.")
    if len(x) != len(y) and len(x) != 1 and len(y) != 1:
        raise ValueError("Array shapes are incompatible for broadcasting.")
    status, result = _call_kernel(
        x, y, len(y) if len(x) == 1 else len(x), alternative_index, policy_index == 1
    )
    if status == _HAS_NAN and policy_index == 2:
        raise ValueError("The input contains nan values")
    if status == _NO_MEMORY:
        raise MemoryError("linregress could not allocate its buffer.")
    return result


@overload(linregress, prefer_literal=True)
def _compile_linregress(x, y, alternative="two-sided", nan_policy="propagate"):
    for name, numba_type in (("x", x), ("y", y)):
        is_vector = isinstance(numba_type, types.Array) and numba_type.ndim == 1
        if not (
            is_vector and isinstance(numba_type.dtype, types.Integer | types.Float | types.Boolean)
        ):
            raise errors.TypingError(
                f"In compiled code, {name} must be a 1-D array of real numbers, not {numba_type}."
            )

    get_alternative_index = _compile_choice_lookup(alternative, kernel.ALTERNATIVES)
    get_policy_index = _compile_choice_lookup(nan_policy, ("propagate", "omit", "raise"))

    def implementation(x, y, alternative="two-sided", nan_policy="propagate"):
        return _validate_and_fit(
            x, y, get_alternative_index(alternative), get_policy_index(nan_policy)
        )

    return implementation
