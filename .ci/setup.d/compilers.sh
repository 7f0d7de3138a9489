debian clang-14 llvm-14 mlir-14-tools g++ make
