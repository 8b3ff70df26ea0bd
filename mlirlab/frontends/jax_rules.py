"""Has JAX lower a traced function to the StableHLO that suits us, by overriding the rules of a few primitives."""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir

# Their annotations do not match what they take.
func, mlir = map(importlib.import_module, ("jax.extend.mlir.dialects.func", "jax.interpreters.mlir"))

_PLATFORM = ("mlirlab",)
"""For a platform that it does not know, JAX writes plain StableHLO, where for a CPU it would call LAPACK."""
_REAL_TYPES = ("float32", "float64")
_LINALG = "jax._src.lax.linalg"

_CALLBACKS = {
    **dict.fromkeys(("pure_callback", "io_callback"), "jax._src.callback"),
    **dict.fromkeys(("debug_callback", "debug_print"), "jax._src.debugging"),
}
"""Each with the module that defines it."""
_WITH_SLOW_FORM = ("lu", "tridiagonal_solve")
"""Their plain form is slower than our loops for LAPACK's call, but takes complex matrices."""
_ONLY_REAL = ("eigh", "svd", "geqrf", "householder_product")
"""`stablehlo-expand-custom-calls` has loops for these if the matrices are real."""
_WITHOUT_LOOPS = ("eig", "schur", "hessenberg", "tridiagonal", "geqp3")


@dataclasses.dataclass(frozen=True)
class Lowered:
    text: str
    """In generic form, with locations."""
    symbols: dict[str, Callable[..., Any]]
    """The functions that the text only declares."""


def lower(trace: Any, on_gpu: bool) -> Lowered:
    rules = _Rules(on_gpu)
    try:
        lowered = trace.lower(lowering_platforms=_PLATFORM, _private_parameters=rules.parameters())
    except (NotImplementedError, ValueError):
        # An op has no plain form. For a CPU it may be a custom call, which the stages show and refuse at its line.
        lowered = trace.lower(lowering_platforms=("cpu",), _private_parameters=rules.parameters())
    module = lowered.compiler_ir("stablehlo").operation
    functions = [each for each in module.regions[0].blocks[0] if isinstance(each, func.FuncOp)]
    had_tokens = _drop_tokens(next(each for each in functions if each.name.value == "main"))
    for each in functions:
        if each.name.value in rules.symbols:
            _drop_body(each)
        elif "res_attrs" in each.attributes and not len(each.attributes["res_attrs"]):
            del each.attributes["res_attrs"]  # An empty list aborts the conversion to LLVM.
    text = module.get_asm(print_generic_op_form=True, enable_debug_info=True)
    text = text.replace("!stablehlo.token", "tensor<i1>") if had_tokens else text
    return Lowered(text, rules.symbols)


def _drop_body(function: Any) -> None:
    with function.location, ir.InsertionPoint(function):
        func.FuncOp(function.name.value, function.type, visibility="private")
    function.erase()


def _drop_tokens(main: Any) -> bool:
    """For callbacks with `ordered=True`, `main` takes and returns tokens first. Our calls keep their order anyway."""
    block = main.entry_block
    count = sum(str(each.type) == "!stablehlo.token" for each in block.arguments)
    if not count:
        return False
    with main.context, main.location:
        last = block.operations[len(block.operations) - 1]
        results = func.ReturnOp(list(last.operands)[count:], ip=ir.InsertionPoint(last)).operands
        last.erase()
        for _ in range(count):
            with ir.InsertionPoint.at_block_begin(block):
                block.arguments[0].replace_all_uses_with(mlir.ir_constant(np.False_))
            block.erase_argument(0)
        main.function_type = ir.TypeAttr.get(ir.FunctionType.get(block.arguments.types, [r.type for r in results]))
        for name in ("arg_attrs", "res_attrs"):
            if name in main.attributes:
                del main.attributes[name]
    return True


def _primitive(name: str) -> Any:
    return getattr(importlib.import_module(_CALLBACKS.get(name, _LINALG)), f"{name}_p")


def _result_types(context: Any) -> list[Any]:
    return [ir.RankedTensorType.get(each.shape, mlir.dtype_to_ir_type(each.dtype)) for each in context.avals_out]


def _custom_call(target: str, operands: tuple[Any, ...], types: list[Any]) -> Any:
    attributes: dict[str, Any] = {"call_target_name": ir.StringAttr.get(target)}
    return ir.Operation.create("stablehlo.custom_call", types, list(operands), attributes).results


class _Rules:
    def __init__(self, on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self.symbols: dict[str, Callable[..., Any]] = {}

    def parameters(self) -> Any:
        self.symbols.clear()
        names = *_CALLBACKS, *_WITH_SLOW_FORM, *_ONLY_REAL, *_WITHOUT_LOOPS
        return mlir.LoweringParameters(tuple((_primitive(name), functools.partial(self._rule, name)) for name in names))

    def _rule(self, name: str, context: Any, /, *operands: Any, **parameters: Any) -> Any:
        is_real = name not in _CALLBACKS and context.avals_in[0].dtype in _REAL_TYPES
        if not (name in _WITH_SLOW_FORM or (name in _ONLY_REAL and is_real)):
            return self._call_of_python(name, context, operands, parameters)
        if name == "lu" and self._on_gpu:
            return _custom_call("LuDecomposition", operands, _result_types(context))
        stays_plain = name in _WITH_SLOW_FORM and not is_real
        usual = context.module_context.replace(
            platforms=_PLATFORM if stays_plain else ("cpu",), lowering_parameters=mlir.LoweringParameters()
        )
        primitive = _primitive(name)
        rule = mlir.lower_fun(functools.partial(primitive.bind, **parameters), primitive.multiple_results)
        return rule(context.replace(module_context=usual), *operands)

    def _call_of_python(self, name: str, context: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        symbol = f"jax.{name}.{len(self.symbols)}"
        self.symbols[symbol] = functools.partial(_evaluate, name, parameters.get("callback", parameters))
        types = _result_types(context)
        declared = [each.type for each in operands], types
        callee = func.FuncOp(symbol, declared, visibility="private", ip=context.module_context.ip)
        # One of JAX's own passes crashes on a function without a body, so it has one until they have run.
        with ir.InsertionPoint(body := callee.add_entry_block()):
            func.ReturnOp(func.CallOp(types, symbol, list(body.arguments)).results)
        context.set_tokens_out(context.tokens_in)
        return func.CallOp(types, symbol, list(operands)).results


def _evaluate(name: str, how: Callable[..., Any] | dict[str, Any], *arrays: Any) -> Any:
    """Run a callback, or else the primitive with these parameters, as JAX would on the CPU."""
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        given = jax.device_put(arrays)
        returned = how(*given) if callable(how) else _primitive(name).bind(*given, **how)
    results = [np.asarray(each) for each in jax.tree.leaves(returned)]
    results = [each.astype(jax.dtypes.canonicalize_dtype(each.dtype), copy=False) for each in results]
    return results[0] if len(results) == 1 else results
