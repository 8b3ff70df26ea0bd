"""What makes CUDA kernels fast shows in their PTX, which needs no GPU."""

import re

import pytest

import mlirlab
from mlirlab.backends import cuda
from tests.worker.passes.mapping.programs import Program


def ptx(program, result):
    return mlirlab.from_mlir(program.text(result), target="cuda").stages["ptx"].text


def global_accesses(text):
    """The number of loads and stores of each width in bytes."""
    found = re.findall(r"\b(ld|st)\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", text)
    widths = [(kind, int(lanes or 1) * int(bits) // 8) for kind, lanes, bits in found]
    return {each: widths.count(each) for each in widths}


def layer(inputs, sums, right="kn", dynamic=""):
    program = Program(dict.fromkeys("mnk", 256), dynamic)
    operands = program.argument("mk", inputs), program.argument(right, inputs)
    result = program.map("arith.addf", "mn", program.contract("mn", *operands, sums), program.argument("n", sums))
    return ptx(program, program.map("math.tanh", "mn", result))


def test_a_chain_accesses_16_bytes_at_a_time():
    program = Program({"a": 33, "b": 100})
    product = program.map("arith.mulf", "ab", program.argument("ab"), program.argument("ab"))
    text = ptx(program, program.map("arith.addf", "ab", product, program.argument("b")))
    assert global_accesses(text) == {("ld", 16): 3, ("st", 16): 1}


def test_rows_that_are_not_aligned_are_accessed_by_element():
    program = Program({"a": 33, "b": 101})
    text = ptx(program, program.map("arith.addf", "ab", program.argument("ab"), program.argument("b")))
    assert global_accesses(text) == {("ld", 4): 2, ("st", 4): 1}


def test_softmax_reads_and_writes_each_element_once():
    program = Program({"a": 16, "b": 4096})
    text = ptx(program, program.softmax(program.argument("ab"), "b"))
    accesses, threads = global_accesses(text), int(re.search(r"ntid (\d+)", text)[1])
    rows = 16 * accesses["ld", 16] * threads / (4096 * 4)
    assert set(accesses) == {("ld", 16), ("st", 16)}
    assert accesses["ld", 16] == accesses["st", 16]
    assert rows in (1, 2)
    assert "shfl.sync" in text


def test_f32_stays_off_the_tensor_cores():
    text = layer("f32", "f32")
    assert text.count(".entry") == 2  # So few tiles share their sums out, and a second kernel adds the shares.
    assert "fma.rn.f32" in text
    assert "mma" not in text
    assert {width for _, width in global_accesses(text.split(".entry")[1])} == {16}


@pytest.mark.parametrize(("chip", "instruction"), [("sm_90a", "wgmma.mma_async"), ("sm_80", "mma.sync")])
@pytest.mark.parametrize(
    ("inputs", "sums", "right", "dynamic", "kernels"),
    [("f16", "f16", "kn", "", 1), ("bf16", "f32", "nk", "m", 1), ("f16", "f32", "kn", "mnk", 3)],
)
def test_half_precision_uses_tensor_cores(monkeypatch, chip, instruction, inputs, sums, right, dynamic, kernels):
    monkeypatch.setattr(cuda, "chip", lambda: chip)
    text = layer(inputs, sums, right, dynamic)
    assert re.search(rf"\s{instruction}\S*\.f32\.{inputs}\.{inputs}", text)
    assert "cp.async.cg" in text
    assert text.count(".entry") == kernels


@pytest.mark.parametrize(("chip", "instruction"), [("sm_90a", "wgmma.mma_async"), ("sm_80", "mma.sync")])
@pytest.mark.parametrize("sign", "su")
def test_bytes_use_tensor_cores(monkeypatch, chip, instruction, sign):
    monkeypatch.setattr(cuda, "chip", lambda: chip)
    program = Program({"m": 100, "n": 70, "k": 333}, "m")
    text = program.text(program.contract("mn", program.argument("mk", "i8"), program.argument("kn", "i8"), "i32"))
    found = mlirlab.from_mlir(text.replace("extsi", f"ext{sign}i"), target="cuda").stages["ptx"].text
    assert re.search(rf"\s{instruction}\S*k32\S*\.s32\.{sign}8\.{sign}8", found)
    assert "satfinite" not in found
