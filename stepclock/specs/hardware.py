"""hardware.yaml: what `collect calibrate` measured on a machine, for the planner."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from stepclock.base.errors import StepclockError

HARDWARE_NAME = "hardware.yaml"
RPEG_NAME = "hw_config.yaml"
HARDWARE_VERSION = 1

Status = Literal["measured", "derived", "missing"]

_NETWORK_UNITS = {
    "allreduce_latency": "s",  # end to end: time = latency + bytes x inverse bandwidth
    "allreduce_inverse_bandwidth": "s/byte",
    "link_latency": "s",  # the same fit, for one link of a ring
    "link_inverse_bandwidth": "s/byte",
    "amortised_latency": "s",  # all-reduces back to back, a call
    "amortised_inverse_bandwidth": "s/byte",
    "p2p_latency": "s",
    "p2p_inverse_bandwidth": "s/byte",
}

# Every value of the file and its unit, in the file's order. docs/calibration.md says how each is measured.
UNITS = {
    "memory": "bytes",
    "gemm_peak": "FLOP/s",
    "gemm_sustained": "FLOP/s",
    "gemm_m_half": "rows",
    "gemm_bandwidth": "bytes/s",
    "gemm_latency": "s",
    "fp8_gemm_peak": "FLOP/s",
    "fp8_gemm_sustained": "FLOP/s",
    "fp8_cast_bandwidth": "bytes/s",
    "grouped_gemm_peak": "FLOP/s",
    "grouped_gemm_m_half": "rows",
    "forward_throughput": "FLOP/s",
    "backward_throughput": "FLOP/s",
    "attention_throughput": "FLOP/s",
    "copy_bandwidth": "bytes/s",
    "forward_bandwidth": "bytes/s",
    "launch_time": "s",
    "decode_step": "s",
    "decode_weight_bandwidth": "bytes/s",
    "decode_kv_bandwidth": "bytes/s",
    "decode_efficiency": "ratio",
    "layer_norm": "s",
    "layer_residual": "s",
    "layer_rope": "s",
    "layer_attention": "s",
    "layer_silu": "s",
    "layer_constant": "s",
    "layer_scaling": "s",
    **{f"{tier}_node_{name}": unit for tier in ("intra", "inter") for name, unit in _NETWORK_UNITS.items()},
}


@dataclass
class Value:
    """One calibrated figure, and how far to trust it."""

    value: float | None
    status: Status
    note: str = ""  # how it was found, or why it is missing
    fit_error: float | None = None  # root mean square of a fit's relative residuals
    samples: list[Any] = field(default_factory=list)  # seconds, or points that end in seconds


@dataclass
class Hardware:
    device: str  # cuda or cpu
    gpu: str | None
    dtype: str  # bf16 or fp16
    values: dict[str, Value]
    nodes: int = 1
    ranks_per_node: int = 1
    ranks_share_gpu: bool = False  # if so, the network figures say nothing about links between GPUs
    context: dict[str, Any] = field(default_factory=dict)  # when, with what versions, at what shape

    def get(self, name: str) -> float | None:
        """A value in the unit that UNITS gives, or None where it is missing."""
        return self.values[name].value


def read_hardware(path: str | os.PathLike[str]) -> Hardware:
    """Reads a hardware.yaml, or the one in a calibration's folder. Values that it leaves out are missing."""
    import yaml  # here, since most reports read no such file

    file = Path(path) / HARDWARE_NAME if Path(path).is_dir() else Path(path)
    try:
        document = yaml.safe_load(file.read_bytes())
    except OSError as error:
        raise StepclockError(f"cannot read {file}: {error.strerror}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise StepclockError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(document, dict) or "stepclock_hardware" not in document:
        raise StepclockError(f"{file} is not a hardware.yaml from `stepclock collect calibrate`")
    version = _typed(document, "stepclock_hardware", int, 0, file)
    if version > HARDWARE_VERSION:
        raise StepclockError(f"{file} is in hardware format {version}, from a newer stepclock: upgrade to read it")
    entries = _typed(document, "values", dict, {}, file)
    if unknown := [name for name in entries if name not in UNITS]:
        raise StepclockError(f"{file}: unknown value {unknown[0]!r}; the values are {', '.join(UNITS)}")
    return Hardware(
        device=_typed(document, "device", str, "cuda", file),
        gpu=_typed(document, "gpu", str, None, file),
        dtype=_typed(document, "dtype", str, "bf16", file),
        values={name: _read_value(entries.get(name), name, file) for name in UNITS},
        nodes=_typed(document, "nodes", int, 1, file),
        ranks_per_node=_typed(document, "ranks_per_node", int, 1, file),
        ranks_share_gpu=_typed(document, "ranks_share_gpu", bool, False, file),
        context=_typed(document, "context", dict, {}, file),
    )


def _typed(mapping: dict[str, Any], key: str, kind: type, default: Any, origin: object) -> Any:
    value = mapping.get(key)
    if value is not None and type(value) is not kind:
        raise StepclockError(f"{origin}: {key} must be of type {kind.__name__}, not {type(value).__name__}")
    return default if value is None else value


def _read_value(entry: Any, name: str, file: Path) -> Value:
    origin = f"{file}: {name}"
    if not isinstance(entry, dict):
        entry = {"value": entry}  # a bare number, as typed by hand
    if entry.get("unit", UNITS[name]) != UNITS[name]:
        raise StepclockError(f"{origin} must be in {UNITS[name]}")
    value = _number(entry.get("value"), origin)
    status = entry.get("status", "derived")
    if status not in get_args(Status):
        raise StepclockError(f"{origin}: status must be measured, derived or missing")
    if value is None:
        status = "missing"
    elif status == "missing":
        status = "derived"  # the user has filled it in
    return Value(
        value,
        status,
        note=_typed(entry, "note", str, "", origin),
        fit_error=_number(entry.get("fit_error"), origin),
        samples=_typed(entry, "samples", list, [], origin),
    )


def _number(value: Any, origin: str) -> float | None:
    if value is None:
        return None
    try:
        # YAML 1.1 reads 8e14 as text, though people mean a number.
        number = float(value) if type(value) in (int, float, str) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise StepclockError(f"{origin} must be a number, zero or above")
    return number


def to_yaml(hardware: Hardware) -> str:
    """The text of a hardware.yaml."""
    import yaml

    document = {
        "stepclock_hardware": HARDWARE_VERSION,
        "device": hardware.device,
        "gpu": hardware.gpu,
        "dtype": hardware.dtype,
        "nodes": hardware.nodes,
        "ranks_per_node": hardware.ranks_per_node,
        "ranks_share_gpu": hardware.ranks_share_gpu,
        "context": hardware.context,
        "values": {name: _entry(name, hardware.values[name]) for name in UNITS},
    }
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=120)


def _entry(name: str, value: Value) -> dict[str, Any]:
    return {
        "value": _rounded(value.value),
        "unit": UNITS[name],
        "status": value.status,
        "note": value.note,
        "fit_error": _rounded(value.fit_error),
        "samples": _rounded(value.samples),
    }


def _rounded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def to_rpeg(hardware: Hardware) -> str:
    """The flat, 20-key file of ETH Zurich's RPEG planner. A comment on each line says where the value is from."""
    lines = [f"# {hardware.gpu or 'CPU'}, {hardware.nodes * hardware.ranks_per_node} ranks, {hardware.dtype}"]
    for key, (number, source) in _rpeg_values(hardware).items():
        text = ".nan" if number is None else format(number, _RPEG_FORMATS.get(key, ".6e"))
        lines.append(f"{key}: {text}  # {source}")
    return "\n".join(lines) + "\n"


_RPEG_FORMATS = {"gemm_m_half": ".1f", "decode_bw_eff": ".3f", "non_gemm_batch_cal": ".0f"}


def _rpeg_values(hardware: Hardware) -> dict[str, tuple[float | None, str]]:
    def own(name: str) -> tuple[float | None, str]:
        return hardware.get(name), f"{hardware.values[name].status}: {name}"

    rows = {
        "flops_per_gpu": own("forward_throughput"),
        "memory_per_gpu": own("memory"),
        # RPEG takes an eager forward pass here, which times Python too. Its decode model needs only this times
        # decode_bw_eff, and that product is the same.
        "memory_bandwidth": own("copy_bandwidth"),
    }
    for family, prefix in (("coll", "link"), ("p2p", "p2p")):
        for tier in "gnr":
            for letter, quantity in (("alpha", "latency"), ("beta", "inverse_bandwidth")):
                inside = own(f"intra_node_{prefix}_{quantity}")
                between = own(f"inter_node_{prefix}_{quantity}")
                if between[0] is None and inside[0] is not None:
                    between = inside[0], "missing: RPEG needs a number, so this copies the one inside a node"
                racks = between[0] and 2 * between[0], "missing: RPEG assumes twice the value between nodes"
                rows[f"{letter}_{family}_{tier}"] = {"g": inside, "n": between, "r": racks}[tier]
    return rows | {
        "gemm_m_half": own("gemm_m_half"),
        "decode_bw_eff": own("decode_efficiency"),
        "non_gemm_constant": own("layer_constant"),
        "non_gemm_scaling": own("layer_scaling"),
        "non_gemm_batch_cal": (hardware.context.get("batch"), "sequences in the two values above"),
    }
