"""Starts several servers at once, each in its own process, and measures one at a time."""

import argparse
import json
import multiprocessing
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from servers import MODELS

PATIENCE_S = 200
ENVIRONMENT = {
    "VLLM_HOST_IP": "127.0.0.1",
    "SGLANG_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_OFFLINE": "1",
}


def saved(config: dict, folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def run_server(server_type: type, folder: Path, all_started, turn, all_measured) -> None:
    server = None
    try:
        try:
            server = server_type(folder)
        finally:
            with suppress(threading.BrokenBarrierError):
                all_started.wait(PATIENCE_S)
        with turn:
            server.measure()
    finally:
        with suppress(threading.BrokenBarrierError):  # a process that exits takes CPU time from the one measured
            all_measured.wait(PATIENCE_S)
        if server:
            server.stop()


def record(server_type: type, changes: Iterable[str], description: str) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    known = [f"{model}/{change}" for model in MODELS for change in changes]
    parser.add_argument("servers", nargs="+", choices=known, metavar="MODEL/CHANGE")
    args = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    context = multiprocessing.get_context("spawn")
    shared = context.Barrier(len(args.servers)), context.Lock(), context.Barrier(len(args.servers))
    folders = [args.out.resolve() / name for name in args.servers]
    processes = [context.Process(target=run_server, args=(server_type, folder, *shared)) for folder in folders]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
