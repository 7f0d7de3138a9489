"""Bug: an extension's own thread throws on a label that its table lacks, and nothing catches it there."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import torch

SOURCE = """#include <cstdint>
#include <thread>
#include <vector>
__attribute__((noinline)) void countLabels(const int64_t* labels, int n, std::vector<int>& counts) {
  for (int i = 0; i < n; i++) counts.at(labels[i])++;
}
extern "C" int commonest(const int64_t* labels, int n, int classes) {
  std::vector<int> counts(classes);
  std::thread([&] { countLabels(labels, n, counts); }).join();
  return counts[0];
}
"""
folder = Path(tempfile.mkdtemp())
(folder / "ext.cpp").write_text(SOURCE)
subprocess.run(["g++", "-g", "-O1", "-shared", "-fPIC", "-pthread", "ext.cpp", "-o", "ext.so"], cwd=folder, check=True)
extension = ctypes.CDLL(str(folder / "ext.so"))
labels = torch.tensor([3, 1, 255, 7])
print(extension.commonest(ctypes.c_void_p(labels.data_ptr()), 4, 21))  # ANSWER host-thread
