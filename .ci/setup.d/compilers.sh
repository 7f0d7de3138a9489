debian clang-14 llvm-14 g++ make
