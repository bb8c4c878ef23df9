"""`stepclock.roofline`, and its result."""

from dataclasses import dataclass
from string import Template
from typing import Unpack

from stepclock.attribute.analysis import Analysis, RunResult, Source, opened
from stepclock.attribute.options import Options
from stepclock.attribute.places.graphs import graph_share, is_mostly_unmatched, shape_warnings
from stepclock.attribute.roofline.roofs import PRODUCTS, Roofs
from stepclock.base.results import Result, Row, returns_frame
from stepclock.base.warnings import Notice
from stepclock.queries.catalog import sql_beside
from stepclock.specs.gpus import find_gpu
from stepclock.specs.hardware import Hardware
from stepclock.specs.rates import HardwareSource, as_hardware, good_rates
from stepclock.store.engine import with_values

_WELL_COVERED = 0.9
_WORTH_A_WARNING = 0.01  # of the time that has rows
_sql = sql_beside(__file__)


@dataclass(kw_only=True)
class Roofline(RunResult):
    """A row for each rank, op and shape."""

    gpu: str | None
    covered_share: float | None  # of the GEMM and attention time: what has a row
    work_covered_share: float | None  # the same, of all attention and compute time
    graphs: Row | None  # the share of GPU time in CUDA graphs, and the share of that which matched a capture
    rates_are_measured: bool  # whether the rates of good kernels come from a hardware.yaml
    ranks: list[Row]  # the FLOPs of each rank's mean step
    kinds: list[Row]  # the time of each kind of work in a rank's mean step
    means: Result  # each op and shape for one rank and step, with the most to gain first


@returns_frame
def roofline(
    source: Source,
    *,
    gpu: str | None = None,
    peak_tflops: float | None = None,
    peak_gb_s: float | None = None,
    hardware: HardwareSource | None = None,
    **options: Unpack[Options],
) -> Roofline:
    """Each rank's work by op and shape: its rates, what bounds it, and what the roof or a good kernel would save.

    `gpu` stands in for the name in the trace, and the peaks for those on record. `hardware` is a hardware.yaml, or the
    folder of a calibration, with the rates that good kernels reach.
    """
    roofs = Roofs(gpu, peak_tflops, peak_gb_s, as_hardware(hardware))
    with opened(source, options) as analysis:
        analysis.require_work()
        session = analysis.session
        rows = with_values(_sql("rows"), peaks=roofs.of_run(analysis))
        order = "coalesce(saving_ns, time_ns) DESC, time_ns DESC, rank, op, shape, dtype"
        found = analysis.query(f"SELECT * EXCLUDE (weight) FROM (\n{rows}) ORDER BY {order}")
        (coverage,) = session.rows(_sql("coverage"))
        name = roofs.gpu_name(analysis)
        rates = good_rates(name, roofs.hardware)
        result = Roofline(
            **vars(found),
            gpu=gpu or name,
            covered_share=coverage["product_share"],
            work_covered_share=coverage["share"],
            graphs=graph_share(analysis),
            rates_are_measured=bool(rates and rates.is_measured),
            ranks=session.rows(_sql("ranks")),
            kinds=session.rows(Template(_sql("kinds")).safe_substitute(rows=rows.strip())),
            means=session.query(Template(_sql("means")).safe_substitute(rows=rows.strip())),
        )
        if not is_mostly_unmatched(result.graphs):
            result.warnings += _what_is_missing(analysis, coverage)
        result.warnings += shape_warnings(result.graphs) + _doubts(result) + _other_gpu(name, roofs.hardware)
        return result


def _what_is_missing(analysis: Analysis, coverage: Row) -> list[Notice]:
    share, work, op = coverage["share"], "attention and compute", coverage["uncovered_op"]
    if share is None:
        return [Notice("nothing_to_roof", "the run has no attention or compute work")]
    if not share and not analysis.has_shapes:
        return [Notice("no_shapes", f"the trace has no shapes: {analysis.how_to_record('shapes')}")]
    if coverage["product_share"] is not None and coverage["product_share"] <= share:
        share, work, op = coverage["product_share"], "GEMM and attention", coverage["uncovered_product"]
    if share >= _WELL_COVERED:
        return []
    cause = f"is under {op}, whose inputs do not give its cost" if op else "has no op"
    return [Notice("work_without_cost", f"{1 - share:.0%} of the {work} time has no row: the largest part {cause}")]


def _doubts(result: Roofline) -> list[Notice]:
    rows, gpu, found = result.rows, result.gpu, []

    def matter(some: list[Row]) -> bool:
        return bool(sum(row["time_ns"] for row in some) > _WORTH_A_WARNING * sum(row["time_ns"] for row in rows))

    if any(row["peak_gb_s"] is None for row in rows):
        cause = f"no peaks are on record for {gpu}" if gpu else "the trace does not name a GPU"
        found.append(Notice("unknown_gpu", f"{cause}: give --gpu, or --peak-tflops and --peak-gb-s"))
    elif matter(unroofed := [row for row in rows if row["peak_tflops"] is None and row["kind"] in PRODUCTS]):
        dtypes = " or ".join(sorted({str(row["dtype"]) for row in unroofed}))
        found.append(Notice("unknown_peak", f"no {dtypes} peak is on record for {gpu}: give --peak-tflops"))
    if any(row["is_estimate"] and row["kind"] == "attention" for row in rows):
        text = (
            "some attention FLOPs are estimates (~): the trace lacks the mask, the window or the packed sequences' "
            "lengths. Without its mask attention counts as full, and causal attention does half of that"
        )
        found.append(Notice("estimated_costs", text))
    if matter(above := [row for row in rows if row["caveat"] == "above_roof"]):
        op = max(above, key=lambda row: row["time_ns"])["op"]
        text = (
            f"{op} ran faster than the roof allows: a cache served it, it does less than its inputs suggest, or the "
            "peaks are too low"
        )
        found.append(Notice("above_roof", text))
    return found


def _other_gpu(name: str | None, hardware: Hardware | None) -> list[Notice]:
    if not (name and hardware) or (find_gpu(hardware.gpu) or hardware.gpu) == (find_gpu(name) or name):
        return []
    if hardware.gpu is None and hardware.device != "cpu":  # typed by hand
        return []
    text = f"the hardware file is of {hardware.gpu or 'a CPU'} and the run of {name}, so its rates may not hold here"
    return [Notice("other_hardware", text)]
