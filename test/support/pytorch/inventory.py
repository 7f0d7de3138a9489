"""Takes the inventory, as the probe would at a fault, in each state that a program may be in. Prints what it found."""

import gc
import json
import os
import sys
import tempfile
import threading
import time
import warnings
import weakref

import torch
from faultscene_probe import fault
from torch._subclasses import FakeTensorMode

record = torch.cuda.memory._record_memory_history
path = os.path.join(tempfile.mkdtemp(), "inventory")
results = {}


def take():
    thread = threading.Thread(target=fault.save, args=(path.encode(), False))
    thread.start()
    thread.join()
    with open(path) as lines:
        return {name: part for line in lines for name, part in json.loads(line).items()}


def names():
    return sorted(tensor["name"] for tensor in take()["tensors"] if "name" in tensor)


class Overriding(torch.Tensor):
    def data_ptr(self):
        os._exit(9)


def leaves_no_trace():
    local = torch.empty(3, device=DEVICE)
    odd = local.as_subclass(Overriding), FakeTensorMode().from_tensor(torch.ones(1))
    freed = weakref.ref(local)

    def state():
        modules = {name for name in sys.modules if not name.startswith("faultscene_probe")}
        return modules, gc.isenabled(), gc.get_freeze_count() > 0, list(warnings.filters)

    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        for _ in range(2):
            warnings.warn("once", stacklevel=1)
            before, found = state(), names()
        same = state() == before
    del local, odd
    return {"names": found, "same": same, "warnings": len(shown), "freed": freed() is None}


def trace(*switches, allocations=3):
    """Whether the trace claims to cover the first and the last of some allocations, and whether it holds them."""
    for switch in switches:
        record(**switch)
    times = []
    for size in range(1, allocations + 1):
        time.sleep(0.002)
        times.append(time.time_ns())
        time.sleep(0.002)
        torch.cuda.caching_allocator_delete(torch.cuda.caching_allocator_alloc(size, 0, 0))
    allocator = take()["allocator"]
    sizes = {event["bytes"] for event in allocator["events"] if not event["freed"]}
    since = int(allocator.get("tracedSince", 1 << 63))
    assert all(size in sizes for size, at in enumerate(times, 1) if since <= at)
    return [since <= times[0], since <= times[-1]]


torch.cuda.init()
DEVICE = "cpu" if torch.version.cuda is None else "cuda"
weights = {"layer": [torch.empty(4, device=DEVICE)]}
if torch.cuda.get_allocator_backend() != "native":
    print(json.dumps({"names": names(), "parts": list(take())}))
    sys.exit()

results["plain"] = leaves_no_trace()
gc.disable()
results["no collector"] = leaves_no_trace()
gc.enable()
gc.freeze()
young = [[]]
results["frozen"] = {**leaves_no_trace(), "refrozen": not any(item is young for item in gc.get_objects())}
gc.unfreeze()

theirs = {"context": None}
results["traces"] = {
    "ours": trace(),
    "theirs": trace(theirs),
    "ours again": trace({"enabled": None}),
    "small": trace({**theirs, "max_entries": 7}),
    "grown": trace({**theirs, "max_entries": 11}, allocations=6),
    "state": trace({"enabled": None}, {**theirs, "enabled": "state"}),
}
record(None)
record(context=None)
take()
results["their entries"] = [event["action"] for event in torch.cuda.memory._snapshot()["device_traces"][0]]
print(json.dumps(results))
