// Prints what cuTensorMapEncodeTiled makes of seeded random shapes, as one line of JSON each. Usage: encode COUNT
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <random>

// In the order of CUtensorMapDataType.
const struct { const char* name; unsigned bytes; } TYPES[] = {
    {"uint8", 1},   {"uint16", 2},  {"uint32", 4},   {"int32", 4},   {"uint64", 8},  {"int64", 8},  {"float16", 2},
    {"float32", 4}, {"float64", 8}, {"bfloat16", 2}, {"float32", 4}, {"float32", 4}, {"float32", 4}};

std::mt19937_64 generator(18);
unsigned long below(unsigned long limit) { return generator() % limit; }
// Each number of bits is as likely as any other.
unsigned long ofBits(int most) { return 1 + below(1ul << below(most + 1)); }

template <class T> void printList(const char* name, const T* values, int count) {
  printf("\"%s\":[", name);
  for (int at = 0; at < count; at++) printf("%s%lu", at ? "," : "", (unsigned long)values[at]);
  printf("],");
}

int main(int argc, char** argv) {
  char* memory;
  decltype(&cuTensorMapEncodeTiled) encode;
  if (argc != 2 || cudaMalloc(&memory, 1 << 20)) return 2;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault);
  for (int left = atoi(argv[1]), tries = 100 * left; left > 0 && tries > 0; tries--) {
    int type = below(13), rank = 1 + below(5), interleave = rank >= 3 && !below(4) ? 1 + below(2) : 0, swizzle = below(4);
    cuuint64_t sizes[5], strides[4];
    cuuint32_t box[5], steps[5];
    for (int axis = 0; axis < 5; axis++) sizes[axis] = ofBits(32), box[axis] = ofBits(8), steps[axis] = below(4) ? 1 : 1 + below(8);
    for (auto& stride : strides) stride = 16 * ofBits(36);
    box[0] = 16 / TYPES[type].bytes * ofBits(4);
    char* base = memory + 16 * below(1 << 16);
    CUtensorMap map{};
    if (encode(&map, CUtensorMapDataType(type), rank, base, sizes, strides, box, steps, CUtensorMapInterleave(interleave),
               CUtensorMapSwizzle(swizzle), CUtensorMapL2promotion(below(4)), CUtensorMapFloatOOBfill(type >= 6 && below(2))))
      continue;
    printf("{\"address\":\"%p\",\"dtype\":\"%s\",\"interleave\":%d,\"swizzle\":%d,", base, TYPES[type].name, interleave, swizzle);
    printList("sizes", sizes, rank), printList("strides", strides, rank - 1), printList("box", box, rank), printList("steps", steps, rank);
    printf("\"bytes\":\"");
    for (int at = 0; at < 128; at++) printf("%02x", ((unsigned char*)&map)[at]);
    printf("\"}\n");
    left--;
  }
}
