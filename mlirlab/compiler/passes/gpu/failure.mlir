// What a failed check in a kernel calls. A trap would end the use of the GPU for the whole process, so the thread
// records the failure and exits instead. Barriers do not wait for threads that have exited.

// The runtime stores here the addresses of a flag on the device and of a record on the host.
llvm.mlir.global external @mlirlab_failure(dense<0> : tensor<2xi64>) {addr_space = 1 : i32} : !llvm.array<2 x i64>

llvm.func internal @mlirlab_record(%number: i64, %a: i64, %b: i64, %c: i64) {
  %addresses = llvm.mlir.addressof @mlirlab_failure : !llvm.ptr<1>
  %flag = llvm.load %addresses : !llvm.ptr<1> -> !llvm.ptr<1>
  %zero = llvm.mlir.constant(0 : i32) : i32
  %one = llvm.mlir.constant(1 : i32) : i32
  %taken = llvm.atomicrmw xchg %flag, %one monotonic : !llvm.ptr<1>, i32
  %first = llvm.icmp "eq" %taken, %zero : i32
  llvm.cond_br %first, ^record, ^exit
^record:
  %record.field = llvm.getelementptr %addresses[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i64
  %record = llvm.load %record.field : !llvm.ptr<1> -> !llvm.ptr<1>
  %a.field = llvm.getelementptr %record[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i64
  %b.field = llvm.getelementptr %record[2] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i64
  %c.field = llvm.getelementptr %record[3] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i64
  llvm.store %number, %record : i64, !llvm.ptr<1>
  llvm.store %a, %a.field : i64, !llvm.ptr<1>
  llvm.store %b, %b.field : i64, !llvm.ptr<1>
  llvm.store %c, %c.field : i64, !llvm.ptr<1>
  llvm.br ^exit
^exit:
  nvvm.exit
  llvm.unreachable
}
