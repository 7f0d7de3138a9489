"""What programs expect of an allocator. The RESULT lines must be the same under guards. Usage: allocator.py [full]"""

import sys

import torch

MIB = 1 << 20


def new(size):
    return torch.ones(size, dtype=torch.uint8, device="cuda")


def statistics():
    kept = [new(size) for size in (100, 3000, 4 * MIB)]
    peak = torch.cuda.max_memory_allocated()
    del kept[2]
    torch.cuda.reset_peak_memory_stats()
    blocks = [block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"]]
    live = sorted(block["requested_size"] for block in blocks if block["state"] == "active_allocated")
    now = torch.cuda.memory_allocated(), torch.accelerator.memory_allocated(), torch.cuda.max_memory_allocated()
    del kept
    torch.cuda.empty_cache()
    return peak, now, live, torch.cuda.memory_reserved(), len(torch.cuda.memory_summary()) > 0


def fits(size):
    try:
        return new(size)
    except torch.OutOfMemoryError:
        return None


def out_of_memory():
    total = torch.cuda.mem_get_info()[1]
    too_large = fits(2 * total) is None
    torch.cuda.set_per_process_memory_fraction(1050 * MIB / total)
    kept = [fits(100 * MIB) for _ in range(12)]
    fraction = torch.cuda.get_per_process_memory_fraction()
    torch.cuda.set_per_process_memory_fraction(1.0)
    return too_large, sum(each is not None for each in kept), round(fraction * total / MIB)


def other_streams():
    side, sums = torch.cuda.Stream(), []
    for value in range(20):
        shared = torch.full((1000,), value, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(3_000_000)
            sums.append(shared.sum())
        shared.record_stream(side)
        del shared
        torch.full((1000,), -1, device="cuda")
    torch.cuda.synchronize()
    return [int(each) for each in sums]


def graphs():
    x, made, pool = torch.ones(1001, device="cuda"), [], None
    for power in (2, 3):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            y = ((x + 1) ** power).cumsum(0)
        made.append((graph, y))
        pool = graph.pool()
    del made[0]
    torch.cuda.empty_cache()
    x.fill_(2)
    noise = [torch.full((1001,), 9.0, device="cuda") for _ in range(8)]
    graph.replay()
    return float(y[-1]), float(sum(noise).sum())


def double(tensor):
    tensor *= 2
    torch.cuda.synchronize()


def other_process():
    shared = torch.arange(100, device="cuda")
    child = torch.multiprocessing.get_context("spawn").Process(target=double, args=(shared,))
    child.start()
    child.join()
    return child.exitcode, int(shared.sum())


def libraries():
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    a = torch.randn(333, 333, device="cuda")
    convolved = torch.nn.Conv2d(3, 5, 3).cuda()(torch.randn(3, 3, 33, 33, device="cuda"))
    sequence = torch.nn.LSTM(7, 9, 2).cuda()(torch.randn(5, 3, 7, device="cuda"))[0]
    made = [torch.linalg.svdvals(a), torch.fft.rfft2(a).abs(), a.sort()[0], a.unique(), a.half() @ a.half()]
    made += [a.nonzero(), a.to_sparse_csr() @ a, torch.linalg.inv(a.double()), convolved, sequence]
    return [f"{float(each.double().abs().sum()):.3g}" for each in made]


def arrays():
    import cupy

    with cupy.cuda.Stream():
        return float(cupy.sort(cupy.arange(1001)[::-1] * 2)[-1])


def full():
    """Many small tensors, whose guards waste the most, and then all the room that a plain run has left."""
    new(1).sum()
    torch.cuda.empty_cache()
    room = torch.cuda.mem_get_info()[0] - 128 * MIB
    small = [new(1000) for _ in range(7000)]
    large = [new(1024 * MIB) for _ in range(room // (1024 * MIB))] + [new(room % (1024 * MIB) + 1)]
    return all(int(each[-1]) == 1 for each in small[::100] + large)


if __name__ == "__main__":
    usual = [statistics, out_of_memory, other_streams, graphs, other_process, libraries, arrays]
    for check in [full] if "full" in sys.argv else usual:
        print("RESULT", check.__name__, check(), flush=True)
