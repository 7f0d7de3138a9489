// Copies one page of the cache for each entry of the page table, and trusts the table.
__global__ void read_pages(const float* cache, const int* page_table, float* out, int page_size) {
  long page = page_table[blockIdx.x];
  float value = cache[page * page_size + threadIdx.x];
  out[blockIdx.x * page_size + threadIdx.x] = value;
}
