/* Small kernels, most with a fault that the emulation must show. Each has 4,096 bytes of data. */
#define KERNEL(name, Type) extern "C" __global__ void __launch_bounds__(128) name(Type *data)

KERNEL(reverse, float) {
    __shared__ float held[128];
    held[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = held[127 - threadIdx.x];
}

/* A shuffle holds back only its own warp. */
KERNEL(missing_barrier, float) {
    __shared__ float held[128];
    held[threadIdx.x] = __shfl_xor_sync(0xffffffff, data[threadIdx.x], 0);
    data[threadIdx.x] = __shfl_xor_sync(0xffffffff, 0.0f, 1);
    data[threadIdx.x] = held[127 - threadIdx.x];
}

KERNEL(stale_shared_memory, float) {
    __shared__ float held[128];
    data[128 * blockIdx.x + threadIdx.x] = held[threadIdx.x];
    held[threadIdx.x] = 1;
}

KERNEL(too_much_shared_memory, float) {
    __shared__ float first[6 << 10], second[(6 << 10) + 1];
    data[0] = first[0] + second[0];
}

KERNEL(divergent_barrier, void) {
    if (data && threadIdx.x < 64)
        __syncthreads();
    else
        __syncthreads();
}

KERNEL(return_before_barrier, void) {
    if (data && threadIdx.x < 96)
        __syncthreads();
}

KERNEL(divergent_shuffle, float) {
    if (threadIdx.x != 5)
        data[threadIdx.x] = __shfl_xor_sync(0xffffffff, 1.0f, 1);
}

KERNEL(collectives, int) {
    int sum = threadIdx.x;
    for (int mask = 16; mask; mask /= 2)
        sum += __shfl_xor_sync(0xffffffff, sum, mask);
    const int all = __syncthreads_and(sum), most = __syncthreads_and(threadIdx.x != 77);
    data[threadIdx.x] = 100 * sum + 10 * all + most;
}

KERNEL(order_of_blocks, int) {
    if (threadIdx.x == 0)
        data[++data[0]] = blockIdx.y * gridDim.x + blockIdx.x;
}

KERNEL(read_beyond, float) { data[0] = data[1024]; }
KERNEL(write_before, float) { data[-1] = 0; }
KERNEL(misaligned, char) { *(double *)(data + 4) = 0; }

KERNEL(read_beyond_shared_memory, int) {
    __shared__ int held[128];
    const int *volatile start = held;
    data[0] = start[threadIdx.x + 1];
}

KERNEL(exp_floats, float) { data[threadIdx.x] = exp(data[threadIdx.x]); }
KERNEL(tanh_doubles, double) { data[threadIdx.x] = tanh(data[threadIdx.x]); }

struct Fragments {
    unsigned a[32][4], b[32][2];
    float c[32][4];
};

KERNEL(multiply, Fragments) {
    if (threadIdx.x < 32)
        mma_bf16(data->c[threadIdx.x], data->a[threadIdx.x], data->b[threadIdx.x]);
}
