"""A collective here waits until a named pipe is written to."""

import datetime


def _process_group_name():
    return "0"


def init_process_group(rank, world_size, seconds=1800, init_method="tcp://head:1", backend="gloo"):
    timeout = datetime.timedelta(seconds=seconds)
    return _process_group_name(), timeout


def all_reduce(pipe):
    with open(pipe) as peers:
        return peers.read()


def broadcast(pipe):
    return all_reduce(pipe)
