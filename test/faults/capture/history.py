"""No bug: the program switches PyTorch's memory history in every way. Each RESULT line is the same with faultscene."""

import inspect
import os
import pickle
import tempfile
import threading
import traceback

import torch

memory = torch.cuda.memory
record = memory._record_memory_history
options = inspect.signature(record).parameters


def work(times=2):
    with torch.profiler.record_function("work"):
        for _ in range(times):
            torch.cuda.caching_allocator_delete(torch.cuda.caching_allocator_alloc(1000, 0, 0))


def show(case, snapshot=None):
    snapshot = snapshot or memory._snapshot()
    traces = [
        [(event["action"], event["size"], "work" in str(event.get("frames"))) for event in trace]
        for trace in snapshot["device_traces"]
    ]
    marks = [(mark["name"], mark["stage"]) for mark in snapshot.get("external_annotations", [])]
    segments = [(segment["total_size"], bool(segment["frames"])) for segment in snapshot["segments"]]
    enabled = torch._C._cuda_isHistoryEnabled()
    print("RESULT", case, enabled, sorted(snapshot), traces, marks, segments, snapshot.get("allocator_settings"))


def case(name, *args, **kwargs):
    record(*args, **kwargs)
    work()
    show(name)


def in_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


torch.cuda.init()
work(6000)  # enough to wrap faultscene's ring
show("never on")
with tempfile.TemporaryDirectory() as folder:
    memory._dump_snapshot(os.path.join(folder, "snapshot"))
    with open(os.path.join(folder, "snapshot"), "rb") as dump:
        show("dumped", pickle.load(dump))
case("small ring", max_entries=4, stacks="python")
case("larger ring", max_entries=100, stacks="python")
case("off", None)
case("off twice", None)
case("on again")
case("off again", enabled=None)
case("state", "state", stacks="python")
case("legacy off", False)
case("legacy", True, trace_alloc_max_entries=5, trace_alloc_record_context=True)
record(False)
case("legacy default", True)
record(None)
for option, value in (("clear_history", True), ("global_record_annotations", True), ("skip_actions", ["alloc"])):
    if option in options:
        case(option, context=None, **{option: value})
        record(None)
if "global_record_annotations" in options:
    in_thread(lambda: (case("other thread", context=None), record(None)))
    record(context=None)
    in_thread(work)
    show("other thread's work")
    record(None)

try:
    record("everything")
except RuntimeError as error:
    print("RESULT refused", [frame.name for frame in traceback.extract_tb(error.__traceback__)], flush=True)
show("after a refusal")

function = torch._C._cuda_memorySnapshot
print("RESULT pickled", function.__name__, pickle.loads(pickle.dumps(function)) is function, flush=True)

with tempfile.TemporaryFile() as errors:
    if os.fork() == 0:
        os.dup2(errors.fileno(), 2)
        with torch.profiler.record_function("child"):
            pass
        os._exit(0)
    os.wait()
    print("RESULT forked child's stderr", errors.seek(0, os.SEEK_END))


def step(x):
    y = x + 1
    record(context=None)
    work()
    seen = len(memory._snapshot()["device_traces"][0])
    record(None)
    return y * seen


graphs = []
compiled = torch.compile(step, backend=lambda graph, _: graphs.append(len(graph.graph.nodes)) or graph.forward)
print("RESULT compiled", compiled(torch.ones(1)).item(), graphs)
