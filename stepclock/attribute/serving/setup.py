"""What is served and on what, from the user's flags, the manifest and the trace."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import Any

from stepclock.attribute.analysis import Analysis
from stepclock.attribute.options import as_flags
from stepclock.attribute.roofline.roofs import Roofs
from stepclock.attribute.serving.costs import Layout, costs_of
from stepclock.attribute.serving.precision import BYTES, Precision, peak_tflops, plain_format, stated_formats
from stepclock.base.errors import StepclockError
from stepclock.base.results import Row
from stepclock.base.warnings import Notice
from stepclock.queries.catalog import sql_beside
from stepclock.specs.gpus import find_gpu
from stepclock.specs.models import ModelShape, load_model
from stepclock.store.engine import literal

_sql = sql_beside(__file__)
_LARGEST = 2**30
_HIDDEN_CHUNKS = Notice(
    "hidden_chunks",
    "these older vLLM markers count a prompt's later chunks as decoding, so some decode steps may be mixed: "
    "trust their median, and not their mean or p99",
)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user says. Each is the flag of the same name."""

    model: Any = None
    layers: int | None = None
    batch: int | None = None
    context: int | None = None
    tp: int | None = None
    pp: int | None = None
    ep: int | None = None
    weights: str | None = None
    expert_weights: str | None = None
    kv_cache: str | None = None
    gpu: str | None = None
    peak_tflops: float | None = None
    peak_gb_s: float | None = None

    def __post_init__(self) -> None:
        for name in ("layers", "batch", "context", "tp", "pp", "ep"):
            if (value := getattr(self, name)) is not None and not 1 <= value <= _LARGEST:
                raise StepclockError(f"--{name} must be from 1 to {_LARGEST:,}, not {value}")
        for name in ("weights", "expert_weights", "kv_cache"):
            if getattr(self, name) not in (None, *BYTES):
                flag = name.replace("_", "-")
                raise StepclockError(f"--{flag} is one of {', '.join(BYTES)}, not {getattr(self, name)!r}")
        Roofs(self.gpu, self.peak_tflops, self.peak_gb_s)  # checks them

    def flags(self) -> list[str]:
        """The same on a command line, less a model that is given as an object."""
        given = {name: value for name, value in vars(self).items() if isinstance(value, str | int | float | PathLike)}
        return as_flags(given)


@dataclass(frozen=True)
class Setup:
    """The model that limits are counted for, and one GPU's peaks."""

    model: str
    layers: int
    layout: Layout
    precision: Precision
    has_experts: bool
    peak_tflops: float | None  # for the dense weights
    peak_gb_s: float | None


@dataclass
class Served:
    setup: Setup | None = None  # None without a model
    warnings: list[Notice] = field(default_factory=list)


@contextmanager
def served(analysis: Analysis, request: Request) -> Iterator[Served]:
    """Within the block, the views of views.sql have the batch, the model and the peaks."""
    manifest, session = analysis.manifest or {}, analysis.session
    given = {
        "_given_batch": request.batch or manifest.get("batch"),
        "_given_context": request.context or manifest.get("seq"),
    }
    with session.overriding({name: f"() AS {literal(value)}::BIGINT" for name, value in given.items()}):
        (hints,) = session.rows(_sql("hints"))
        found, settings = Served(), {}
        if hints["may_hide_chunks"]:
            found.warnings.append(_HIDDEN_CHUNKS)
        if model := _model(request, manifest, found.warnings):
            layout = _layout(request, model, hints, found.warnings)
            precision = _precision(request, model, manifest, hints, found.warnings)
            gpu = None if analysis.on_cpu else find_gpu(request.gpu or analysis.gpu)
            gb_s = request.peak_gb_s or (gpu.bandwidth_gb_s if gpu else None)
            # With a cache of 8 bits, attention's products can run in 8 bits too.
            formats = {"dense": precision.weights, "expert": precision.experts, "attention": precision.kv}
            tflops = {
                part: request.peak_tflops or (peak_tflops(gpu, name) if gpu else None) for part, name in formats.items()
            }
            figures = asdict(costs_of(model, layout, precision)) | {"bytes_per_ns": gb_s}
            figures |= {f"{part}_flop_per_ns": peak and 1e3 * peak for part, peak in tflops.items()}
            figures |= {f"{part}_value_bytes": BYTES[formats[part]] for part in ("dense", "expert")}
            figures["kv_value_bytes"] = BYTES[precision.kv]
            fields = ", ".join(f"{name}: {literal(value)}::DOUBLE" for name, value in figures.items())
            settings["_served"] = f"() AS {{{fields}}}"
            found.setup = Setup(
                model.name, model.layers, layout, precision, bool(model.expert_layers), tflops["dense"], gb_s
            )
        with session.overriding(settings):
            yield found


def _model(request: Request, manifest: Row, warnings: list[Notice]) -> ModelShape | None:
    if not (source := request.model or manifest.get("model")):
        if request.layers:
            raise StepclockError("--layers cuts a model, so give --model too")
        return None
    try:
        model = load_model(source, layers=request.layers)
    except StepclockError as error:
        if request.model:
            raise
        warnings.append(Notice("no_limit", f"the manifest's model gives no limits: {error}"))
        return None
    warnings += model.notes
    return model


def _layout(request: Request, model: ModelShape, hints: Row, warnings: list[Notice]) -> Layout:
    pp, tp = request.pp or hints["pp"] or 1, request.tp or hints["tp"]
    if tp is None and hints["has_comm"] and (ranks := (hints["world_size"] or 1) // pp) > 1:
        tp = ranks if model.heads % ranks == 0 else 1
        text = f"the {ranks * pp} ranks communicate, and limits assume --tp {tp}: if not, give --tp, --pp or --ep"
        warnings.append(Notice("tp_assumed", text))
    if model.heads % (tp or 1):
        raise StepclockError(f"--tp {tp} does not divide the {model.heads} heads of {model.name}")
    ep = request.ep or (hints["ep"] if model.experts and request.tp is None else None)
    return Layout(tp or 1, pp, ep or 1)


def _precision(request: Request, model: ModelShape, manifest: Row, hints: Row, warnings: list[Notice]) -> Precision:
    plain = plain_format(model.config, manifest.get("dtype"))
    given = {"weights": request.weights, "experts": request.expert_weights or request.weights, "kv": request.kv_cache}
    known = stated_formats(model.config) | {part: name for part, name in given.items() if name}
    for part, what, seen, flag in (
        ("weights", "weights", hints["dense_format"], "--weights"),
        ("experts", "experts", model.expert_layers and hints["expert_format"], "--expert-weights"),
        ("kv", "a cache", hints["kv_format"], "--kv-cache"),
    ):
        if seen and part not in known:
            known[part] = seen
            text = f"the kernels' names show {what} in {seen}, and limits assume so: if that is wrong, give {flag}"
            warnings.append(Notice("precision_assumed", text))
    weights = known.get("weights", plain)
    return Precision(plain, weights, known.get("experts", weights), known.get("kv", plain))
