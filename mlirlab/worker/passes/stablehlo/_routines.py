"""Sequential routines, written with variables and `with` blocks, and built as `scf` ops on tensors and vectors.

    total = Variable(x[0])
    with loop(1, length, total, x) as i:
        total.set(total + x[i])
        x[i] = total

A block lists the variables and arrays that it changes, and they become the values that its op carries. Only the newest
value of an array is ever used, so bufferization updates it in place.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

from mlir import ir
from mlir.dialects import bufferization, scf, tensor, vector

from ....protocol import marks
from ...ir import elements, indices, numbers, walk
from ...ir.numbers import Number
from . import _ops
from ._loops import Index, Values, index

_VECTOR_BYTES = 64
"""A cache line. LLVM gives such a vector several registers where they are narrower."""
_CYCLES_OF_A_TILE = 30_000
_WORTH_A_KERNEL = 32
"""About so many threads of a GPU match one core of the host."""

Position = Index | tuple[Index, ...]


class Variable(Number):
    """A number that can be given a new value."""

    def __init__(self, start: Index) -> None:
        super().__init__(index(start).value)

    def set(self, new: Number | float) -> None:
        self.value = self.like(new).value


class Array:
    """A tensor that can be updated. `array[i, j]` is an element, and `array.load(i, j)` a vector that starts there."""

    def __init__(self, value: ir.Value, lanes: int = 0, is_padded: bool = False) -> None:
        """Unless the rows are padded, a vector may reach past their end, where it reads zeros and writes nothing."""
        self.value, self.shape, self.element = value, list(value.type.shape), value.type.element_type
        self.lanes = lanes or _lanes_for(self.shape[-1], self.element)
        self._in_bounds = [is_padded or self.shape[-1] % self.lanes == 0]

    @staticmethod
    def empty(shape: Sequence[int], element: ir.Type, lanes: int = 0) -> "Array":
        return Array(bufferization.alloc_tensor(_ops.tensor(shape, element), []), lanes)

    @staticmethod
    def padded(shape: Sequence[int], element: ir.Type, lanes: int = 0) -> "Array":
        """An empty array whose rows are lengthened to whole vectors."""
        *rows, length = shape
        lanes = lanes or _lanes_for(length, element)
        vectors = -(-length // lanes)
        if rows and vectors % 8 == 0:  # The elements of a column would compete for a few sets of the cache.
            vectors += 1
        return Array(Array.empty([*rows, vectors * lanes], element).value, lanes, is_padded=True)

    def __getitem__(self, position: Position) -> Number:
        return Number(tensor.extract(self.value, _indices(position)))

    def __setitem__(self, position: Position, number: Number | float) -> None:
        element = number if isinstance(number, Number) else self.constant(number)
        self.value = tensor.insert(element.value, self.value, _indices(position))

    def load(self, *position: Index) -> Number:
        of, zero = ir.VectorType.get([self.lanes], self.element), self.constant(0).value
        return Number(vector.transfer_read(of, self.value, _indices(position), self._map(), zero, self._in_bounds))

    def store(self, lanes: Number, *position: Index) -> None:
        where = _indices(position), self._map(), self._in_bounds
        self.value = vector.TransferWriteOp(self.value.type, lanes.value, self.value, *where).result

    def constant(self, number: float) -> Number:
        return numbers.constant(self.element, number)

    def splat(self, number: Number | float) -> Number:
        """A vector with this number in each lane."""
        return splat(number if isinstance(number, Number) else self.constant(number), self.lanes)

    def vectors(self, start: Index, stop: Index, *changed: "State") -> contextlib.AbstractContextManager[Number]:
        """A loop over the starts of the aligned vectors that have these columns."""
        first = start // self.lanes * self.lanes
        return loop(first, stop, *changed, step=self.lanes)

    @contextlib.contextmanager
    def blocks(self, start: Index, stop: Index, height: int, *changed: "State") -> Iterator[list[Number]]:
        """A loop over the rows of a matrix from `start`, so many at a time. Past `stop`, the last is repeated."""
        with loop(start, stop, *changed, step=height) as first:
            last = index(stop - 1).at_most(self.shape[0] - 1)
            yield [first, *((first + offset).at_most(last) for offset in range(1, height))]

    def exchange_rows(self, first: Number, second: Number, length: int) -> None:
        with self.vectors(0, length, self) as column:
            one, other = self.load(first, column), self.load(second, column)
            self.store(other, first, column)
            self.store(one, second, column)

    def columns(self, start: Index) -> Number:
        """The column of each lane of the vector at `start`, as integers as wide as the elements."""
        return counters(start, self.lanes, elements.width(self.element))

    def _map(self) -> ir.AffineMap:
        return ir.AffineMap.get_minor_identity(len(self.shape), 1)


State = Variable | Array


def _indices(position: Position) -> Values:
    return [index(each).value for each in (position if isinstance(position, tuple) else (position,))]


def _lanes_for(length: int, element: ir.Type) -> int:
    return min(_VECTOR_BYTES // elements.element_bytes(element), elements.power_of_two(length))


def splat(number: Number, lanes: int) -> Number:
    return Number(vector.broadcast(ir.VectorType.get([lanes], number.type), number.value))


def counters(start: Index, lanes: int, width: int) -> Number:
    """A vector of the integers from `start` on."""
    integer = numbers.integer(width)
    steps = Number(vector.step(ir.VectorType.get([lanes], ir.IndexType.get()))).to(integer)
    return splat(index(start).to(integer), lanes) + steps


def across(kind: str, lanes: Number) -> Number:
    """The lanes combined in any order. `kind` is a word such as `add`."""
    flags = ir.Attribute.parse("#arith.fastmath<reassoc>") if lanes.is_float else None
    combiner = ir.Attribute.parse(f"#vector.kind<{kind}>")
    return Number(vector.reduction(lanes.type.element_type, combiner, lanes.value, fastmath=flags))


def _keep_rolled(op: ir.Operation) -> None:
    """This also tells the last passes that the loop is vector code already, and needs little of LLVM's optimiser."""
    op.attributes[indices.LOOP_ANNOTATION] = ir.Attribute.parse("#llvm.loop_annotation<unroll = <disable = true>>")


def _values(state: Sequence[State]) -> Values:
    return [each.value for each in state]


def _assign(state: Sequence[State], values: Sequence[ir.Value]) -> None:
    for each, value in zip(state, values, strict=True):
        each.value = value


@contextlib.contextmanager
def loop(start: Index, stop: Index, *changed: State, step: Index = 1) -> Iterator[Number]:
    op = scf.ForOp(index(start).value, index(stop).value, index(step).value, _values(changed))
    _keep_rolled(op.operation)
    with ir.InsertionPoint(op.body):
        _assign(changed, op.inner_iter_args)
        yield Number(op.induction_variable)
        scf.yield_(_values(changed))
    _assign(changed, op.results)


@contextlib.contextmanager
def nest(shape: Sequence[Index], *changed: State) -> Iterator[list[Number]]:
    """A loop for each dimension, the last innermost."""
    with contextlib.ExitStack() as loops:
        yield [loops.enter_context(loop(0, size, *changed)) for size in shape]


def allow_threads(counter: Number) -> None:
    """Mark the loop of this counter. No iteration may touch an element that another writes."""
    walk.holder(counter.value).attributes[marks.THREADS] = ir.UnitAttr.get()


@contextlib.contextmanager
def each_of(shape: Sequence[int], cycles: float, *results: Array, on_gpu: bool = False) -> Iterator[list[Number]]:
    """As `nest`, for iterations that take about so many cycles and share nothing. Threads may take some each.

    On a GPU, each of many iterations gets a thread.
    """
    count, share = math.prod(shape), math.ceil(_CYCLES_OF_A_TILE / cycles)
    if on_gpu or count < 2 * share:
        with nest(shape, *results) as position:
            if on_gpu and count >= _WORTH_A_KERNEL:
                for counter in position:
                    walk.holder(counter.value).attributes[marks.INDEPENDENT] = ir.UnitAttr.get()
            yield position
        return
    with loop(0, count, *results, step=share) as first:
        allow_threads(first)
        with loop(first, (first + share).at_most(count), *results) as number:
            yield [number // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]


@contextlib.contextmanager
def when(condition: Number, *changed: State) -> Iterator[None]:
    before = _values(changed)
    op = scf.IfOp(condition.value, [each.type for each in before], has_else=True)
    with ir.InsertionPoint(op.then_block):
        yield
        scf.yield_(_values(changed))
    with ir.InsertionPoint(op.else_block):
        scf.yield_(before)
    _assign(changed, op.results)


@contextlib.contextmanager
def as_long_as(condition: Callable[[], Number], *changed: State) -> Iterator[None]:
    types = [each.value.type for each in changed]
    op = scf.WhileOp(types, _values(changed))
    _keep_rolled(op.operation)
    with ir.InsertionPoint(block := op.before.blocks.append(*types)):
        _assign(changed, block.arguments)
        scf.condition(condition().value, _values(changed))
    with ir.InsertionPoint(block := op.after.blocks.append(*types)):
        _assign(changed, block.arguments)
        yield
        scf.yield_(_values(changed))
    _assign(changed, op.results)
