// index-cast-round-trip
// passes: canonicalize
// call: 200 -> -56, 200
func.func @f(%i: index) -> (index, index) {
  %byte = arith.index_cast %i : index to i8
  %signed = arith.index_cast %byte : i8 to index
  %far = affine.apply affine_map<(i) -> (i + 256)>(%i)
  %bits = arith.index_castui %far : index to i8
  %unsigned = arith.index_castui %bits : i8 to index
  return %signed, %unsigned : index, index
}
// -----
// rounded-once-for-twice
// passes: canonicalize
// call: 2**60 + 2**36 + 1 -> 2.0**60, 2.0**60
func.func @f(%i: index) -> (f32, f32) {
  %j = affine.apply affine_map<(i) -> (i)>(%i)
  %n = arith.index_cast %j : index to i64
  %s = arith.sitofp %n : i64 to f64
  %u = arith.uitofp %n : i64 to f64
  %x = arith.truncf %s : f64 to f32
  %y = arith.truncf %u : f64 to f32
  return %x, %y : f32, f32
}
// -----
// overflow-flags-kept
// passes: canonicalize
// call: -100 -> True
func.func @f(%i: index) -> i1 {
  %j = affine.apply affine_map<(i) -> (i)>(%i)
  %x = arith.index_cast %j : index to i8
  %step = arith.constant 100 : i8
  %once = arith.addi %x, %step overflow<nsw> : i8
  %twice = arith.addi %once, %step overflow<nsw> : i8
  %r = arith.cmpi sgt, %twice, %x : i8
  return %r : i1
}
// -----
// while-forwards-twice
// passes: canonicalize
// call: 3 -> 6
func.func @f(%n: index) -> index {
  %zero = arith.constant 0 : index
  %r:3 = scf.while (%i = %zero, %sum = %zero) : (index, index) -> (index, index, index) {
    %more = arith.cmpi slt, %i, %n : index
    %next = scf.if %more -> index {
      %after = affine.apply affine_map<(i) -> (i + 1)>(%i)
      scf.yield %after : index
    } else {
      scf.yield %zero : index
    }
    scf.condition(%more) %next, %next, %sum : index, index, index
  } do {
  ^bb0(%i: index, %term: index, %sum: index):
    %total = arith.addi %sum, %term : index
    scf.yield %i, %total : index, index
  }
  return %r#2 : index
}
// -----
// sum-composed-as-mod
// passes: canonicalize
// call: 23, 5 -> 42
func.func @f(%x: index, %q: index) -> index {
  %below = affine.apply affine_map<()[x, q] -> ((x floordiv q) * q - 1)>()[%x, %q]
  %r = affine.apply affine_map<()[x, below] -> (x + below)>()[%x, %below]
  return %r : index
}
// -----
// bound-composed-as-mod
// passes: canonicalize
// call: 23 -> 41
func.func @f(%x: index) -> index {
  %below = affine.apply affine_map<()[x] -> ((x floordiv 5) * 5 - 1)>()[%x]
  %last = affine.for %i = 0 to affine_map<()[x, below] -> (x + below)>()[%x, %below] iter_args(%seen = %x) -> index {
    affine.yield %i : index
  }
  return %last : index
}
// -----
// slice-drops-the-wrong-axis
// passes: canonicalize
// call: np.arange(12, dtype=i32).reshape(2, 3, 2), 0 -> [[7, 9]]
func.func @f(%x: tensor<2x3x2xi32>, %k: index) -> tensor<1x?xi32> {
  %two = arith.constant 2 : index
  %row = affine.apply affine_map<(k) -> (k + 1)>(%k)
  %s = tensor.extract_slice %x[%row, 0, 1] [1, %two, 1] [1, 1, 1] : tensor<2x3x2xi32> to tensor<1x?xi32>
  %t = tensor.insert_slice %s into %x[0, 0, 0] [1, %two, 1] [1, 1, 1] : tensor<1x?xi32> into tensor<2x3x2xi32>
  %r = tensor.extract_slice %t[0, 0, 0] [1, %two, 1] [1, 1, 1] : tensor<2x3x2xi32> to tensor<1x?xi32>
  return %r : tensor<1x?xi32>
}
// -----
// comparison-of-a-difference
// passes: canonicalize
// call: 1, 2 -> True
func.func @f(%a: index, %b: index) -> i1 {
  %zero = index.constant 0
  %j = affine.apply affine_map<(i) -> (i)>(%a)
  %d = index.sub %j, %b
  %r = index.cmp ult(%zero, %d)
  return %r : i1
}
// -----
// index-division-overflows
// passes: convert-index-to-llvm
// call: -2**63, 7 -> -(2**63 // 7)
func.func @f(%a: index, %b: index) -> index {
  %r = index.ceildivs %a, %b
  return %r : index
}
// -----
// ceildiv-negates-the-lowest
// passes: lower-affine
// call: -2**63, 7 -> [-(2**63 // 7), -(2**63 // 3), -(2**63 // 7) + 6]
func.func @f(%a: index, %b: index) -> (index, index, index) {
  %plain = affine.apply affine_map<()[a, b] -> (a ceildiv b)>()[%a, %b]
  %least = affine.min affine_map<()[a, b] -> (a ceildiv 3, b floordiv 2)>()[%a, %b]
  %sum = affine.apply affine_map<()[a, b] -> (a ceildiv b + a mod b)>()[%a, %b]
  return %plain, %least, %sum : index, index, index
}
// -----
// complex-log-of-exp
// passes: convert-complex-to-standard
// call: 4j -> True
func.func @f(%z: complex<f64>) -> i1 {
  %e = complex.exp %z : complex<f64>
  %l = complex.log %e : complex<f64>
  %phase = complex.im %l : complex<f64>
  %zero = arith.constant 0.0 : f64
  %r = arith.cmpf olt, %phase, %zero : f64
  return %r : i1
}
// -----
// complex-sum-cancelled
// passes: convert-complex-to-standard
// call: 1 + 1j, 1e30 + 0j -> 1j
func.func @f(%a: complex<f64>, %b: complex<f64>) -> complex<f64> {
  %s = complex.add %a, %b : complex<f64>
  %r = complex.sub %s, %b : complex<f64>
  return %r : complex<f64>
}
// -----
// masked-extreme
// passes: convert-vector-to-llvm
// call: f32([-7, -3, 9, 9]), 2 -> -3.0
func.func @f(%v: vector<4xf32>, %n: index) -> f32 {
  %m = vector.create_mask %n : vector<4xi1>
  %r = vector.mask %m { vector.reduction <maximumf>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  return %r : f32
}
// -----
// sum-of-negative-zeros
// passes: convert-vector-to-llvm
// call: f32([-0.0, -0.0]) -> -0.0
func.func @f(%v: vector<2xf32>) -> f32 {
  %r = vector.reduction <add>, %v : vector<2xf32> into f32
  return %r : f32
}
// -----
// contraction-of-another-kind
// passes: convert-vector-to-llvm{vector-contract-lowering=outerproduct}
// call: i32([[1, 5], [7, -3]]), i32([[2, 3], [1, 9]]), i32([9, 9]) -> [2, -27]
#each = affine_map<(r, c) -> (r, c)>
func.func @f(%a: vector<2x2xi32>, %b: vector<2x2xi32>, %start: vector<2xi32>) -> vector<2xi32> {
  %r = vector.contract {indexing_maps = [#each, #each, affine_map<(r, c) -> (r)>],
                        iterator_types = ["parallel", "reduction"], kind = #vector.kind<minsi>}
    %a, %b, %start : vector<2x2xi32>, vector<2x2xi32> into vector<2xi32>
  return %r : vector<2xi32>
}
// -----
// reduction-over-nothing
// passes: canonicalize
// call: i32([1, 2]), i32([10, 20]) -> [11, 22]
func.func @f(%v: vector<2xi32>, %start: vector<2xi32>) -> vector<2xi32> {
  %r = vector.multi_reduction <add>, %v, %start [] : vector<2xi32> to vector<2xi32>
  return %r : vector<2xi32>
}
// -----
// tosa-extreme-is-finite
// passes: tosa-to-linalg-named, tosa-to-linalg
// call: f32([[[[inf], [inf]]]]) -> [[[[inf]]]], [[[[-inf]]]]
func.func @f(%x: tensor<1x1x2x1xf32>) -> (tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>) {
  %least = tosa.reduce_min %x {axis = 2 : i32} : (tensor<1x1x2x1xf32>) -> tensor<1x1x1x1xf32>
  %negated = arith.negf %x : tensor<1x1x2x1xf32>
  %most = tosa.max_pool2d %negated {kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 1, 0, 0>}
    : (tensor<1x1x2x1xf32>) -> tensor<1x1x1x1xf32>
  return %least, %most : tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>
}
// -----
// tosa-product-with-zero
// passes: tosa-to-linalg
// call: f32([nan, -1]) -> [nan, -0.0]
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %r = tosa.mul %x, %zero, %shift : (tensor<2xf32>, tensor<2xf32>, tensor<1xi8>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
// -----
// power-of-one-bit
// passes: canonicalize
// call:  -> True
func.func @f() -> i1 {
  %true = arith.constant true
  %false = arith.constant false
  %r = math.ipowi %true, %false : i1
  return %r : i1
}
// -----
// rounding-mode-ignored
// passes: convert-arith-to-llvm
// call: f32([1 + 2**-11, -1 - 2**-12]) -> [1 + 2**-10, -1.0], [1.0, -1 - 2**-10], [1.0, -1.0], [1 + 2**-10, -1.0]
func.func @f(%x: vector<2xf32>) -> (vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>) {
  %up = arith.truncf %x upward : vector<2xf32> to vector<2xf16>
  %down = arith.truncf %x downward : vector<2xf32> to vector<2xf16>
  %inward = arith.truncf %x toward_zero : vector<2xf32> to vector<2xf16>
  %away = arith.truncf %x to_nearest_away : vector<2xf32> to vector<2xf16>
  return %up, %down, %inward, %away : vector<2xf16>, vector<2xf16>, vector<2xf16>, vector<2xf16>
}
// -----
// switch-on-32-bits
// passes: convert-scf-to-cf
// call: 2**32 + 2 -> False, True
func.func @f(%i: index) -> (i1, i1) {
  %true = arith.constant true
  %false = arith.constant false
  %small = scf.index_switch %i -> i1 case 2 { scf.yield %true : i1 } default { scf.yield %false : i1 }
  %large = scf.index_switch %i -> i1 case 4294967298 { scf.yield %true : i1 } default { scf.yield %false : i1 }
  return %small, %large : i1, i1
}
// -----
// resource-of-one-element
// passes: one-shot-bufferize{bufferize-function-boundaries}, finalize-memref-to-llvm
// call:  -> 7
func.func @f() -> tensor<i8> {
  %t = arith.constant dense_resource<seven> : tensor<i8>
  return %t : tensor<i8>
}
{-# dialect_resources: {builtin: {seven: "0x0100000007"}} #-}
// -----
// call-returns-a-global
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1 -> 5
ml_program.global private mutable @w(dense<5> : tensor<2xi32>) : tensor<2xi32>
func.func private @load() -> tensor<2xi32> attributes {no_inline} {
  %w = ml_program.global_load @w : tensor<2xi32>
  return %w : tensor<2xi32>
}
func.func @f(%x: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %w = call @load() : () -> tensor<2xi32>
  %changed = tensor.insert %x into %w[%c0] : tensor<2xi32>
  %again = ml_program.global_load @w : tensor<2xi32>
  %r = tensor.extract %again[%c0] : tensor<2xi32>
  return %r : i32
}
// -----
// results-share-a-buffer
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1, 2 -> [[2, 1], [1, 1]]
func.func private @twice(%x: i32) -> (tensor<2xi32>, tensor<2xi32>) attributes {no_inline} {
  %t = tensor.splat %x : tensor<2xi32>
  return %t, %t : tensor<2xi32>, tensor<2xi32>
}
func.func @f(%x: i32, %y: i32) -> (tensor<2xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %t:2 = call @twice(%x) : (i32) -> (tensor<2xi32>, tensor<2xi32>)
  %changed = tensor.insert %y into %t#0[%c0] : tensor<2xi32>
  return %changed, %t#1 : tensor<2xi32>, tensor<2xi32>
}
// -----
// loop-yields-one-buffer-twice
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1, 2 -> [[2, 1], [1, 1]]
func.func @f(%x: i32, %y: i32) -> (tensor<2xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = tensor.splat %y : tensor<2xi32>
  %t:2 = scf.for %i = %c0 to %c1 step %c1 iter_args(%a = %first, %b = %first) -> (tensor<2xi32>, tensor<2xi32>) {
    %new = tensor.splat %x : tensor<2xi32>
    scf.yield %new, %new : tensor<2xi32>, tensor<2xi32>
  }
  %changed = tensor.insert %y into %t#0[%c0] : tensor<2xi32>
  return %changed, %t#1 : tensor<2xi32>, tensor<2xi32>
}
// -----
// scratch-operands-share-a-buffer
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 7, 2 -> 5
func.func private @subtract(%x: i32, %y: i32, %a: tensor<2xi32>, %b: tensor<2xi32>) -> i32 attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %with_x = tensor.insert %x into %a[%c0] : tensor<2xi32>
  %with_y = tensor.insert %y into %b[%c0] : tensor<2xi32>
  %first = tensor.extract %with_x[%c0] : tensor<2xi32>
  %second = tensor.extract %with_y[%c0] : tensor<2xi32>
  %r = arith.subi %first, %second : i32
  return %r : i32
}
func.func @f(%x: i32, %y: i32) -> i32 {
  %e = tensor.empty() : tensor<2xi32>
  %r = call @subtract(%x, %y, %e, %e) : (i32, i32, tensor<2xi32>, tensor<2xi32>) -> i32
  return %r : i32
}
// -----
// store-changes-a-loaded-tensor
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1 -> [5, 5]
ml_program.global private mutable @w(dense<5> : tensor<2xi32>) : tensor<2xi32>
func.func @f(%x: i32) -> tensor<2xi32> {
  %old = ml_program.global_load @w : tensor<2xi32>
  %new = tensor.splat %x : tensor<2xi32>
  ml_program.global_store @w = %new : tensor<2xi32>
  return %old : tensor<2xi32>
}
// -----
// store-does-not-read
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 8642 -> [[8642, 8642], [8642, 8642]]
ml_program.global private mutable @w(dense<5> : tensor<2xi32>) : tensor<2xi32>
func.func @f(%x: i32) -> (tensor<2xi32>, tensor<2xi32>) {
  %new = tensor.splat %x : tensor<2xi32>
  ml_program.global_store @w = %new : tensor<2xi32>
  %stored = ml_program.global_load @w : tensor<2xi32>
  return %stored, %new : tensor<2xi32>, tensor<2xi32>
}
// -----
// partial-write-loses-elements
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1 -> [0, 9753]
func.func @f(%n: index) -> tensor<2xi32> {
  %c0 = arith.constant 0 : index
  %old = arith.constant dense<9753> : tensor<2xi32>
  %zeros = arith.constant dense<0> : vector<2xi32>
  %mask = vector.create_mask %n : vector<2xi1>
  %r = vector.transfer_write %zeros, %old[%c0], %mask : vector<2xi32>, tensor<2xi32>
  return %r : tensor<2xi32>
}
// -----
// write-from-another-block
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1, 2 -> [[2, 1], [1, 1]]
func.func @f(%x: i32, %y: i32) -> (tensor<2xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %first = tensor.splat %x : tensor<2xi32>
  cf.br ^take(%first : tensor<2xi32>)
^take(%t: tensor<2xi32>):
  cf.br ^write
^write:
  %changed = tensor.insert %y into %t[%c0] : tensor<2xi32>
  return %changed, %t : tensor<2xi32>, tensor<2xi32>
}
// -----
// buffer-outlives-its-tensor
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1, 2, 0 -> [1, 2]
func.func @f(%x: i32, %y: i32, %i: index) -> (i32, i32) {
  %c0 = arith.constant 0 : index
  %t = tensor.splat %x : tensor<2xi32>
  %m = bufferization.to_buffer %t read_only : tensor<2xi32> to memref<2xi32>
  %changed = tensor.insert %y into %t[%i] : tensor<2xi32>
  %old = memref.load %m[%c0] : memref<2xi32>
  %new = tensor.extract %changed[%c0] : tensor<2xi32>
  return %old, %new : i32, i32
}
// -----
// result-of-merged-arguments
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1, 2, True -> [1, 1]
func.func private @first(%a: tensor<2xi32>, %b: tensor<2xi32>, %p: i1) -> tensor<2xi32> attributes {no_inline} {
  %either = arith.select %p, %a, %b : tensor<2xi32>
  return %a : tensor<2xi32>
}
func.func @f(%x: i32, %y: i32, %p: i1) -> tensor<2xi32> {
  %a = tensor.splat %x : tensor<2xi32>
  %b = tensor.splat %y : tensor<2xi32>
  %r = call @first(%a, %b, %p) : (tensor<2xi32>, tensor<2xi32>, i1) -> tensor<2xi32>
  return %r : tensor<2xi32>
}
// -----
// switch-hides-its-buffers
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1, 2, 0 -> [[2, 1], [1, 1]]
func.func @f(%x: i32, %y: i32, %i: index) -> (tensor<2xi32>, tensor<2xi32>) {
  %t = tensor.splat %x : tensor<2xi32>
  %same = scf.index_switch %i -> tensor<2xi32>
  case 0 { scf.yield %t : tensor<2xi32> }
  default { scf.yield %t : tensor<2xi32> }
  %changed = tensor.insert %y into %same[%i] : tensor<2xi32>
  return %changed, %t : tensor<2xi32>, tensor<2xi32>
}
// -----
// branch-loop-with-a-choice
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1, False -> [1, 1]
func.func @f(%x: i32, %p: i1) -> tensor<2xi32> {
  %first = tensor.splat %x : tensor<2xi32>
  cf.br ^test(%first : tensor<2xi32>)
^test(%t: tensor<2xi32>):
  %next = arith.select %p, %t, %first : tensor<2xi32>
  cf.cond_br %p, ^test(%next : tensor<2xi32>), ^exit
^exit:
  return %t : tensor<2xi32>
}
// -----
// masked-write-to-a-copy
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 1 -> [0, 5]
func.func @f(%n: index) -> tensor<2xi32> {
  %c0 = arith.constant 0 : index
  %old = arith.constant dense<5> : tensor<2xi32>
  %zeros = arith.constant dense<0> : vector<2xi32>
  %mask = vector.create_mask %n : vector<2xi1>
  %r = vector.mask %mask { vector.transfer_write %zeros, %old[%c0] : vector<2xi32>, tensor<2xi32> }
      : vector<2xi1> -> tensor<2xi32>
  return %r : tensor<2xi32>
}
// -----
// constant-of-dynamic-shape
// passes: canonicalize
// call: i32([1, 2]) -> [0, 0]
func.func @f(%t: tensor<?xi32>) -> tensor<?xi32> {
  %r = arith.xori %t, %t : tensor<?xi32>
  return %r : tensor<?xi32>
}
// -----
// two-dynamic-sizes
// passes: expand-strided-metadata
// call: i32([1, 2]), 2, 1 -> [[1], [2]]
func.func @f(%m: memref<?xi32>, %rows: index, %columns: index) -> memref<?x?xi32> {
  %r = memref.expand_shape %m [[0, 1]] output_shape [%rows, %columns] : memref<?xi32> into memref<?x?xi32>
  return %r : memref<?x?xi32>
}
// -----
// collapse-of-a-dynamic-unit
// passes: expand-strided-metadata
// call: i32([[1, 2], [3, 4]])[:, :1], 1 -> 3
func.func @f(%m: memref<?x?xi32, strided<[?, 1]>>, %i: index) -> i32 {
  %flat = memref.collapse_shape %m [[0, 1]] : memref<?x?xi32, strided<[?, 1]>> into memref<?xi32, strided<[?]>>
  %r = memref.load %flat[%i] : memref<?xi32, strided<[?]>>
  return %r : i32
}
// -----
// subview-drops-an-unknown-axis
// passes: canonicalize
// call: i32([[1, 2], [3, 4]]) -> 4
func.func @f(%m: memref<2x2xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %view = memref.subview %m[1, 1] [%c1, 1] [%c1, 1] : memref<2x2xi32> to memref<?xi32, strided<[?], offset: 3>>
  %r = affine.load %view[%c0] : memref<?xi32, strided<[?], offset: 3>>
  return %r : i32
}
// -----
// written-tensor-hoisted
// passes: sparsification-and-bufferization, expand-realloc, sparse-storage-specifier-to-llvm
// call: 1, 4 -> 7
func.func @f(%a: i64, %n: index) -> i64 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %dense = tensor.splat %a : tensor<2xi64>
  %sparse = sparse_tensor.convert %dense : tensor<2xi64> to tensor<2xi64, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
  %two = sparse_tensor.number_of_entries %sparse : tensor<2xi64, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
  %r = scf.for %i = %zero to %n step %one iter_args(%sum = %a) -> i64 {
    %t = tensor.from_elements %a, %a, %a : tensor<3xi64>
    %written = index.remu %i, %two
    %u = tensor.insert %sum into %t[%written] : tensor<3xi64>
    %read = index.remu %n, %two
    %x = tensor.extract %u[%read] : tensor<3xi64>
    %next = arith.addi %x, %sum : i64
    scf.yield %next : i64
  }
  return %r : i64
}
// -----
// narrow-coordinate-is-signed
// passes: sparsification-and-bufferization, expand-realloc, sparse-storage-specifier-to-llvm
// call: 1.0 -> 200
#narrow = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed), crdWidth = 8}>
func.func @f(%a: f64) -> index {
  %dense = tensor.splat %a : tensor<200x2xf64>
  %sparse = sparse_tensor.convert %dense : tensor<200x2xf64> to tensor<200x2xf64, #narrow>
  %rows = sparse_tensor.coordinates %sparse {level = 0 : index} : tensor<200x2xf64, #narrow> to memref<?xi8>
  %zero = arith.constant 0 : index
  %count = memref.dim %rows, %zero : memref<?xi8>
  return %count : index
}
// -----
// forall-swaps-its-outputs
// passes: canonicalize
// call: 1.0, 2.0 -> [2.0, 2.0], [1.0, 1.0]
func.func @f(%x: f32, %y: f32) -> (tensor<?xf32>, tensor<?xf32>) {
  %2 = arith.constant 2 : index
  %a = tensor.from_elements %x : tensor<1xf32>
  %b = tensor.from_elements %y : tensor<1xf32>
  %empty = tensor.empty(%2) : tensor<?xf32>
  %r:2 = scf.forall (%i) in (2) shared_outs(%p = %empty, %q = %empty) -> (tensor<?xf32>, tensor<?xf32>) {
    %at = affine.apply affine_map<(i) -> (1 - i)>(%i)
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %a into %q[%at] [1] [1] : tensor<1xf32> into tensor<?xf32>
      tensor.parallel_insert_slice %b into %p[%at] [1] [1] : tensor<1xf32> into tensor<?xf32>
    }
  }
  return %r#0, %r#1 : tensor<?xf32>, tensor<?xf32>
}
// -----
// long-loop-erased
// passes: canonicalize
// call: 0 -> 200
func.func @f(%start: index) -> index {
  %first = arith.constant -100 : i8
  %end = arith.constant 100 : i8
  %one = arith.constant 1 : i8
  %trips = scf.for %i = %first to %end step %one iter_args(%count = %start) -> index : i8 {
    %next = affine.apply affine_map<()[count] -> (count + 1)>()[%start]
    %more = arith.addi %count, %next : index
    scf.yield %more : index
  }
  return %trips : index
}
// -----
// diagonal-copied-whole
// passes: canonicalize
// call: i32([[1, 2], [3, 4]]), i32([[0, 0], [0, 0]]), 0 -> [1, 0]
#diagonal = affine_map<(i) -> (i, i)>
func.func @f(%a: tensor<2x2xi32>, %b: tensor<2x2xi32>, %k: index) -> tensor<2xi32> {
  %copied = linalg.generic {indexing_maps = [#diagonal, #diagonal], iterator_types = ["parallel"]}
      ins(%a : tensor<2x2xi32>) outs(%b : tensor<2x2xi32>) {
  ^bb0(%x: i32, %old: i32):
    linalg.yield %x : i32
  } -> tensor<2x2xi32>
  %row = affine.apply affine_map<(k) -> (k)>(%k)
  %r = tensor.extract_slice %copied[%row, 0] [1, 2] [1, 1] : tensor<2x2xi32> to tensor<2xi32>
  return %r : tensor<2xi32>
}
// -----
// generated-too-late
// passes: canonicalize
// call: i32([1, 2]), 9 -> 1
func.func @f(%m: memref<2xi32>, %x: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %before = tensor.generate {
  ^bb0(%i: index):
    %element = memref.load %m[%i] : memref<2xi32>
    tensor.yield %element : i32
  } : tensor<2xi32>
  affine.store %x, %m[0] : memref<2xi32>
  %r = tensor.extract %before[%c0] : tensor<2xi32>
  return %r : i32
}
// -----
// sum-moved-into-contraction
// passes: canonicalize
// call: f32([1e8, -1e8]), f32([1, 1]), f32([1]) -> 1.0
#each = affine_map<(k) -> (k)>
func.func @f(%a: vector<2xf32>, %b: vector<2xf32>, %m: memref<1xf32>) -> f32 {
  %zero = arith.constant 0.0 : f32
  %x = affine.load %m[0] : memref<1xf32>
  %dot = vector.contract {indexing_maps = [#each, #each, affine_map<(k) -> ()>], iterator_types = ["reduction"]}
    %a, %b, %zero : vector<2xf32>, vector<2xf32> into f32
  %r = arith.addf %dot, %x : f32
  return %r : f32
}
// -----
// stretch-becomes-repeat
// passes: canonicalize
// call: i32([[1], [2]]), 0 -> [[[1, 1], [1, 1]], [[2, 2], [2, 2]]]
func.func @f(%v: vector<2x1xi32>, %k: index) -> vector<2x2x2xi32> {
  %unused = affine.apply affine_map<(k) -> (k)>(%k)
  %wide = vector.broadcast %v : vector<2x1xi32> to vector<2x4xi32>
  %r = vector.shape_cast %wide : vector<2x4xi32> to vector<2x2x2xi32>
  return %r : vector<2x2x2xi32>
}
// -----
// overlapping-slice-skipped
// passes: convert-vector-to-llvm
// call: i32([0, 0, 0, 0]), i32([1, 2, 3]), i32([9]) -> [1, 9]
func.func @f(%whole: vector<4xi32>, %a: vector<3xi32>, %b: vector<1xi32>) -> vector<2xi32> {
  %once = vector.insert_strided_slice %a, %whole {offsets = [0], strides = [1]} : vector<3xi32> into vector<4xi32>
  %twice = vector.insert_strided_slice %b, %once {offsets = [1], strides = [1]} : vector<1xi32> into vector<4xi32>
  %r = vector.extract_strided_slice %twice {offsets = [0], sizes = [2], strides = [1]} : vector<4xi32> to vector<2xi32>
  return %r : vector<2xi32>
}
// -----
// masked-copy-is-whole
// passes: canonicalize
// call: i32([1, 2]), i32([8, 9]), 0 -> [1, 9], [1, 7]
func.func @f(%from: tensor<2xi32>, %to: tensor<2xi32>, %k: index) -> (tensor<2xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %padding = arith.constant 7 : i32
  %n = affine.apply affine_map<(k) -> (k + 1)>(%k)
  %mask = vector.create_mask %n : vector<2xi1>
  %all = vector.transfer_read %from[%c0], %padding : tensor<2xi32>, vector<2xi32>
  %some = vector.transfer_read %from[%c0], %padding, %mask : tensor<2xi32>, vector<2xi32>
  %a = vector.transfer_write %all, %to[%c0], %mask : vector<2xi32>, tensor<2xi32>
  %b = vector.transfer_write %some, %to[%c0] : vector<2xi32>, tensor<2xi32>
  return %a, %b : tensor<2xi32>, tensor<2xi32>
}
// -----
// outer-mask-overlooked
// passes: canonicalize
// call: i32([1, 2]), i32([8, 9]), 0 -> [1, 7]
func.func @f(%v: vector<2xi32>, %t: tensor<2xi32>, %k: index) -> vector<2xi32> {
  %c0 = arith.constant 0 : index
  %padding = arith.constant 7 : i32
  %n = affine.apply affine_map<(k) -> (k + 1)>(%k)
  %mask = vector.create_mask %n : vector<2xi1>
  %written = vector.transfer_write %v, %t[%c0] : vector<2xi32>, tensor<2xi32>
  %r = vector.mask %mask { vector.transfer_read %written[%c0], %padding : tensor<2xi32>, vector<2xi32> }
      : vector<2xi1> -> vector<2xi32>
  return %r : vector<2xi32>
}
// -----
// columns-taken-for-rows
// passes: canonicalize
// call: i32([[0], [0], [0]]), i32([1, 2]), i32([8, 9]), 0 -> [9, 2]
#column = affine_map<(i, j) -> (i)>
func.func @f(%t: tensor<3x1xi32>, %a: vector<2xi32>, %b: vector<2xi32>, %k: index) -> vector<2xi32> {
  %c0 = affine.apply affine_map<(k) -> (0)>(%k)
  %c1 = arith.constant 1 : index
  %padding = arith.constant 7 : i32
  %lower = vector.transfer_write %a, %t[%c1, %c0] {permutation_map = #column} : vector<2xi32>, tensor<3x1xi32>
  %upper = vector.transfer_write %b, %lower[%c0, %c0] {permutation_map = #column} : vector<2xi32>, tensor<3x1xi32>
  %r = vector.transfer_read %upper[%c1, %c0], %padding {permutation_map = #column} : tensor<3x1xi32>, vector<2xi32>
  return %r : vector<2xi32>
}
// -----
// rare-vectors-abort
// passes: convert-vector-to-llvm
// call: 5 -> 5, 3
func.func @f(%x: i64) -> (i64, i64) {
  %single = vector.broadcast %x : i64 to vector<i64>
  %pair = vector.shuffle %single, %single [1, 0] : vector<i64>, vector<i64>
  %a = vector.extract %pair[0] : i64 from vector<2xi64>
  %threes = arith.constant dense<3> : vector<2xindex>
  %bits = vector.bitcast %threes : vector<2xindex> to vector<2xi64>
  %b = vector.extract %bits[0] : i64 from vector<2xi64>
  return %a, %b : i64, i64
}
// -----
// rare-constants-abort
// passes: canonicalize
// call: False, 1 -> 6.0
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
func.func @f(%never: i1, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %table = memref.get_global @table : memref<2xf32>
  %two = scf.if %never -> f32 {
    %beyond = affine.load %table[2] : memref<2xf32>
    scf.yield %beyond : f32
  } else {
    %last = affine.load %table[1] : memref<2xf32>
    scf.yield %last : f32
  }
  %row = arith.constant dense<[0x7FC00000, 3.0]> : vector<2xf32>
  %rows = tensor.from_elements %row : tensor<1xvector<2xf32>>
  %tiny = arith.truncf %row : vector<2xf32> to vector<2xf4E2M1FN>
  %wide = arith.extf %tiny : vector<2xf4E2M1FN> to vector<2xf32>
  %three = vector.extract %wide[1] : f32 from vector<2xf32>
  %flat = arith.constant dense<1.0> : tensor<f32>
  %line = tensor.expand_shape %flat [] output_shape [%n] : tensor<f32> into tensor<?xf32>
  %one = tensor.extract %line[%c0] : tensor<?xf32>
  %five = arith.addf %two, %three : f32
  %r = arith.addf %five, %one : f32
  return %r : f32
}
// -----
// size-of-an-unknown-axis
// passes: canonicalize
// call: np.zeros((1, 3, 1), i32), 2 -> 2
func.func @f(%m: memref<?x?x?xi32, strided<[?, ?, ?]>>, %n: index) -> index {
  %c1 = arith.constant 1 : index
  %view = memref.subview %m[0, 0, 0] [1, %n, 1] [1, 1, 1]
      : memref<?x?x?xi32, strided<[?, ?, ?]>> to memref<1x?xi32, strided<[?, ?]>>
  %size = memref.dim %view, %c1 : memref<1x?xi32, strided<[?, ?]>>
  return %size : index
}
// -----
// tosa-constant-misread
// passes: tosa-to-linalg
// call:  -> [1.0], [True], [10000]
func.func @f() -> (tensor<1xf32>, tensor<1xi1>, tensor<1xi32>) {
  %true = "tosa.const"() {values = dense<true> : tensor<1xi1>} : () -> tensor<1xi1>
  %small = "tosa.const"() {values = dense<0.25> : tensor<1xf32>} : () -> tensor<1xf32>
  %hundred = "tosa.const"() {values = dense<100> : tensor<1xi8>} : () -> tensor<1xi8>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %a = tosa.cast %true : (tensor<1xi1>) -> tensor<1xf32>
  %b = tosa.cast %small : (tensor<1xf32>) -> tensor<1xi1>
  %c = tosa.mul %hundred, %hundred, %shift : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi32>
  return %a, %b, %c : tensor<1xf32>, tensor<1xi1>, tensor<1xi32>
}
// -----
// tosa-unsigned-cast
// passes: tosa-to-linalg
// call: np.uint8([200, 3]), f32([200, -5]) -> [200, 3], [200, 0]
func.func @f(%bytes: tensor<2xui8>, %reals: tensor<2xf32>) -> (tensor<2xi32>, tensor<2xui8>) {
  %a = tosa.cast %bytes : (tensor<2xui8>) -> tensor<2xi32>
  %b = tosa.cast %reals : (tensor<2xf32>) -> tensor<2xui8>
  return %a, %b : tensor<2xi32>, tensor<2xui8>
}
// -----
// tosa-unsigned-operand
// passes: tosa-to-linalg
// call: np.uint8([200, 3, 250]) -> [200, 10, 220], [40000, 9, 62500]
func.func @f(%x: tensor<3xui8>) -> (tensor<3xui8>, tensor<3xi32>) {
  %clamped = tosa.clamp %x {min_val = 10 : ui8, max_val = 220 : ui8} : (tensor<3xui8>) -> tensor<3xui8>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %squares = tosa.mul %x, %x, %shift : (tensor<3xui8>, tensor<3xui8>, tensor<1xi8>) -> tensor<3xi32>
  return %clamped, %squares : tensor<3xui8>, tensor<3xi32>
}
// -----
// tosa-inferred-size
// passes: tosa-to-tensor
// call:  -> [[1], [2]]
func.func @f() -> tensor<2x1xi32> {
  %flat = "tosa.const"() {values = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %shape = tosa.const_shape {values = dense<[-1, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %r = tosa.reshape %flat, %shape : (tensor<2xi32>, !tosa.shape<2>) -> tensor<2x1xi32>
  return %r : tensor<2x1xi32>
}
// -----
// tosa-resize-extrapolates
// passes: tosa-to-linalg
// call: np.int8([[[[10], [20]]]]) -> [[[[40], [50], [70], [80]]]]
func.func @f(%x: tensor<1x1x2x1xi8>) -> tensor<1x1x4x1xi32> {
  %scale = tosa.const_shape {values = dense<[1, 1, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<[0, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<[0, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %r = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR}
      : (tensor<1x1x2x1xi8>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x1x4x1xi32>
  return %r : tensor<1x1x4x1xi32>
}
// -----
// gather-loses-its-mask
// passes: lower-vector-mask
// call: i32([1, 2]), 2 -> [1, 0]
func.func @f(%m: memref<2xi32>, %n: index) -> vector<2xi32> {
  %c0 = arith.constant 0 : index
  %offsets = arith.constant dense<[0, 1]> : vector<2xi32>
  %own = arith.constant dense<[true, false]> : vector<2xi1>
  %idle = arith.constant dense<0> : vector<2xi32>
  %outer = vector.create_mask %n : vector<2xi1>
  %r = vector.mask %outer {
    vector.gather %m[%c0] [%offsets], %own, %idle : memref<2xi32>, vector<2xi32>, vector<2xi1>, vector<2xi32> into vector<2xi32>
  } : vector<2xi1> -> vector<2xi32>
  return %r : vector<2xi32>
}
// -----
// choice-has-one-size
// passes: convert-elementwise-to-linalg
// call: False, i32([1]), i32([2, 3]) -> [2, 3]
func.func @f(%p: i1, %a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
  %r = arith.select %p, %a, %b : tensor<?xi32>
  return %r : tensor<?xi32>
}
// -----
// least-remainder
// passes: canonicalize
// call:  -> 5
func.func @f() -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %trips = affine.for %i = 3 to 5 iter_args(%outer = %c0) -> index {
    %more = affine.for %j = affine_map<(i) -> (i mod 4)>(%i) to 4 iter_args(%inner = %outer) -> index {
      %next = arith.addi %inner, %c1 : index
      affine.yield %next : index
    }
    affine.yield %more : index
  }
  return %trips : index
}
// -----
// quotient-of-a-remainder
// passes: convert-linalg-to-loops
// call: i64([9, 9]) -> 0
func.func @f(%m: memref<2xindex>) -> index {
  %c0 = arith.constant 0 : index
  linalg.fill ins(%c0 : index) outs(%m : memref<2xindex>)
  %last = affine.for %i = 3 to 5 iter_args(%old = %c0) -> index {
    %half = affine.apply affine_map<(i) -> ((i mod 4) floordiv 2)>(%i)
    affine.yield %half : index
  }
  return %last : index
}
// -----
// mask-along-the-wrong-axis
// passes: convert-vector-to-scf{full-unroll}
// call: np.arange(4, dtype=i32).reshape(2, 2, 1) -> [[0, 7], [1, 3]]
#swapped = affine_map<(i, j, k) -> (j, i)>
func.func @f(%m: memref<2x2x1xi32>) -> vector<2x2xi32> {
  %c0 = arith.constant 0 : index
  %padding = arith.constant 7 : i32
  %mask = arith.constant dense<[[true, true], [false, true]]> : vector<2x2xi1>
  %r = vector.transfer_read %m[%c0, %c0, %c0], %padding, %mask {permutation_map = #swapped}
      : memref<2x2x1xi32>, vector<2x2xi32>
  return %r : vector<2x2xi32>
}
// -----
// complex-quotient-of-one
// passes: convert-complex-to-standard
// call: complex(nan, 1) -> nan
func.func @f(%z: complex<f64>) -> f64 {
  %one = complex.constant [1.0, 0.0] : complex<f64>
  %quotient = complex.div %z, %one : complex<f64>
  %r = complex.im %quotient : complex<f64>
  return %r : f64
}
// -----
// first-unit-axis-dropped
// passes: expand-strided-metadata
// call: i32([[[1, 5, 6], [2, 7, 8]]]), 1 -> 2
func.func @f(%m: memref<?x?x?xi32, strided<[?, ?, ?]>>, %i: index) -> i32 {
  %c0 = arith.constant 0 : index
  %view = memref.subview %m[0, 0, 0] [1, 2, 1] [1, 1, 1]
      : memref<?x?x?xi32, strided<[?, ?, ?]>> to memref<1x2xi32, strided<[?, ?]>>
  %r = memref.load %view[%c0, %i] : memref<1x2xi32, strided<[?, ?]>>
  return %r : i32
}
// -----
// strides-taken-for-unchanged
// passes: canonicalize
// call: i32([[1, 2], [3, 4]]), 1, 2 -> 3
!any = memref<2x2xi32, strided<[?, ?]>>
func.func @f(%m: !any, %down: index, %across: index) -> i32 {
  %swapped = memref.reinterpret_cast %m to offset: [0], sizes: [2, 2], strides: [%down, %across] : !any to !any
  %r = affine.load %swapped[0, 1] : !any
  return %r : i32
}
// -----
// needed-cast-dropped
// passes: canonicalize
// call: i32([1, 2]), False -> [1, 2]
!stepped = memref<2xi32, strided<[?]>>
func.func @f(%m: !stepped, %is_longer: i1) -> vector<2xi32> {
  %packed = memref.cast %m : !stepped to memref<2xi32>
  %unsized = memref.cast %packed : memref<2xi32> to memref<?xi32>
  %r = scf.if %is_longer -> vector<2xi32> {
    %longer = memref.cast %unsized : memref<?xi32> to memref<3xi32>
    %last = affine.vector_load %longer[1] : memref<3xi32>, vector<2xi32>
    scf.yield %last : vector<2xi32>
  } else {
    %c0 = arith.constant 0 : index
    %all = vector.load %packed[%c0] : memref<2xi32>, vector<2xi32>
    scf.yield %all : vector<2xi32>
  }
  return %r : vector<2xi32>
}
// -----
// index-only-moves-forwards
// passes: expand-strided-metadata, finalize-memref-to-llvm
// call: 3 -> 2
!reversed = memref<8xi32, strided<[-1], offset: 7>>
func.func @f(%i: index) -> i32 {
  %c4 = arith.constant 4 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %m = memref.alloca() : memref<8xi32>
  memref.store %one, %m[%c4] : memref<8xi32>
  %backwards = memref.subview %m[7] [8] [-1] : memref<8xi32> to !reversed
  memref.store %two, %backwards[%i] : !reversed
  %r = memref.load %m[%c4] : memref<8xi32>
  return %r : i32
}
// -----
// loop-taken-for-one-trip
// passes: one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}
// call: 5, i32([9, 9]) -> [0, 5], [0, 5]
func.func @f(%x: i32, %m: memref<2xi32>) -> (memref<2xi32>, tensor<2xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %t = tensor.splat %x : tensor<2xi32>
  affine.for %i = 0 to 2 {
    %cleared = tensor.insert %zero into %t[%i] : tensor<2xi32>
    %first = tensor.extract %cleared[%c0] : tensor<2xi32>
    affine.store %first, %m[%i] : memref<2xi32>
  }
  %u = tensor.from_elements %x, %x : tensor<2xi32>
  %r = tensor.generate {
  ^bb0(%i: index):
    %cleared = tensor.insert %zero into %u[%i] : tensor<2xi32>
    %first = tensor.extract %cleared[%c0] : tensor<2xi32>
    tensor.yield %first : i32
  } : tensor<2xi32>
  return %m, %r : memref<2xi32>, tensor<2xi32>
}
// -----
// transfer-loses-its-mask
// passes: lower-vector-mask
// call: i32([1, 2, 3, 4]), 1, 3 -> [1, 9, 9, 9], [7, 2, 3, 4]
func.func @f(%m: memref<4xi32>, %few: index, %many: index) -> (vector<4xi32>, vector<4xi32>) {
  %0 = arith.constant 0 : index
  %padding = arith.constant 9 : i32
  %sevens = arith.constant dense<7> : vector<4xi32>
  %own = vector.create_mask %few : vector<4xi1>
  %outer = vector.create_mask %many : vector<4xi1>
  %before = vector.mask %outer { vector.transfer_read %m[%0], %padding, %own : memref<4xi32>, vector<4xi32> }
      : vector<4xi1> -> vector<4xi32>
  vector.mask %outer { vector.transfer_write %sevens, %m[%0], %own : vector<4xi32>, memref<4xi32> } : vector<4xi1>
  %after = vector.load %m[%0] : memref<4xi32>, vector<4xi32>
  return %before, %after : vector<4xi32>, vector<4xi32>
}
// -----
// quantization-skipped
// passes: lower-quant-ops
// call: 5.0 -> 3.5
!small = !quant.uniform<i8<-8:7>:f32, 0.5>
func.func @f(%x: f32) -> f32 {
  %q = quant.qcast %x : f32 to !small
  %y = quant.dcast %q : !small to f32
  return %y : f32
}
// -----
// quantization-wraps
// passes: lower-quant-ops
// call: f32([100, -100, 2]) -> [127, -128, 7], [-1, 0, 8]
!signed = tensor<?x!quant.uniform<i8:f32, 0.5:3>>
!unsigned = tensor<?x!quant.uniform<u8:f32:0, {0.25, 0.5, 0.25}>>
func.func @f(%x: tensor<?xf32>) -> (tensor<?xi8>, tensor<?xi8>) {
  %s = quant.qcast %x : tensor<?xf32> to !signed
  %u = quant.qcast %x : tensor<?xf32> to !unsigned
  %a = quant.scast %s : !signed to tensor<?xi8>
  %b = quant.scast %u : !unsigned to tensor<?xi8>
  return %a, %b : tensor<?xi8>, tensor<?xi8>
}
// -----
// tosa-broadcast-skipped
// passes: canonicalize
// call: np.int8([-128]) -> [-127, -127]
func.func @f(%x: tensor<?xi8>) -> tensor<?xi32> {
  %point = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %zeros = "tosa.const"() {values = dense<0> : tensor<2xi32>} : () -> tensor<2xi32>
  %once = tosa.negate %x, %point, %point : (tensor<?xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<?xi8>
  %twice = tosa.negate %once, %point, %point : (tensor<?xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<?xi8>
  %wide = tosa.cast %twice : (tensor<?xi8>) -> tensor<?xi32>
  %r = tosa.add %wide, %zeros : (tensor<?xi32>, tensor<2xi32>) -> tensor<?xi32>
  return %r : tensor<?xi32>
}
// -----
// tosa-ignored-nan-wins
// passes: tosa-to-linalg-named, tosa-to-linalg
// call: f32([nan, nan, -inf, nan]).reshape(1, 1, 4, 1) -> [nan, -inf, -inf], [2.0, 2.0, 2.0]
func.func @f(%x: tensor<1x1x4x1xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = arith.constant 0 : index
  %pooled = tosa.max_pool2d %x {kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>,
      nan_mode = IGNORE} : (tensor<1x1x4x1xf32>) -> tensor<1x1x3x1xf32>
  %row = tensor.collapse_shape %pooled [[0, 1, 2, 3]] : tensor<1x1x3x1xf32> into tensor<3xf32>
  %where = tosa.argmax %x {axis = 2 : i32, nan_mode = IGNORE} : (tensor<1x1x4x1xf32>) -> tensor<1x1x1xi32>
  %position = tensor.extract %where[%0, %0, %0] : tensor<1x1x1xi32>
  %number = arith.sitofp %position : i32 to f32
  %repeated = tensor.splat %number : tensor<3xf32>
  return %row, %repeated : tensor<3xf32>, tensor<3xf32>
}
// -----
// sparse-product-keeps-the-old
// passes: sparsification-and-bufferization, sparse-storage-specifier-to-llvm
// call: i32([4, 0, -9]) -> [20, 0, -45]
!sparse = tensor<3xi32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
#same = affine_map<(i) -> (i)>
func.func @f(%x: tensor<3xi32>) -> tensor<3xi32> {
  %factors = sparse_tensor.convert %x : tensor<3xi32> to !sparse
  %fives = arith.constant dense<5> : tensor<3xi32>
  %r = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%factors : !sparse) outs(%fives : tensor<3xi32>) {
    ^bb0(%factor: i32, %old: i32):
      %new = arith.muli %factor, %old : i32
      linalg.yield %new : i32
  } -> tensor<3xi32>
  return %r : tensor<3xi32>
}
