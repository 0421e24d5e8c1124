"""A run, a comparison and a profile as pages."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from opscope.formats import format_of
from opscope.ir import OpscopeError
from opscope.ir.remarks import Failure
from opscope.pages.page import Page
from opscope.pages.run_series import carriers_of, gradient_series, untrained, value_series
from opscope.pages.series import Series
from opscope.pages.tensors.exhibits import Exhibit, Gallery, Part
from opscope.pages.tensors.looks import Look, looks_of
from opscope.running.comparison import Comparison
from opscope.running.distance import is_real
from opscope.running.planes import plane_axes, planes_of
from opscope.running.profile import Profile
from opscope.running.records import Record, place_of, record_of
from opscope.running.run import Run, how_to_keep
from opscope.running.shapes import with_shapes
from opscope.running.summary import sample_of

_MOST_KEPT_DIFFERENCES = 128_000_000


def page_of_result(result: object) -> Page:
    if isinstance(result, Run):
        return run_page(result)
    if isinstance(result, Comparison):
        return comparison_page(result)
    if isinstance(result, Profile):
        return profile_page(result)
    raise OpscopeError(f"a {type(result).__name__} cannot be drawn: show the run that it is of")


def run_page(run: Run) -> Page:
    records = run._values
    shapes = {place: record.shape for place, record in records.items()}
    model = with_shapes(run.model, shapes, {place: record.dtype for place, record in records.items()})
    page = Page(model, summary=run._headline(), notices=run._notes, color_by="largest")
    page.series = list(value_series(run, model))
    page.gallery = Gallery(list(_exhibits(run)), run._labels)
    if run._loss is not None:
        page.series += gradient_series(run, model)
        page.node_captions = dict.fromkeys(untrained(run), "its weights get no gradient")
        page.color_by = "gradient"
    if (first := run.first_nonfinite) is not None:
        page.failure = Failure(first.id, _nonfinite_counts(run), run._nonfinite_text(with_id=False))
        page.color_by, page.selected = "nonfinite", (first.id,)
    if run._failure and run._failure.node:
        page.failure, page.selected = model._remarks.failure or run._failure, ()
    return page


def _nonfinite_counts(run: Run) -> str:
    assert run.first_nonfinite
    found = (run._values.get(place_of(value)) for value in run.first_nonfinite.outputs)
    summary = max((record.summary for record in found if record), key=lambda it: it.nonfinite)
    counts = {"NaN": summary.nans, "infinite": summary.infinities}
    told = " and ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    return f"{told} among {summary.count:,} elements" if summary.count > 1 else told


def _exhibits(run: Run) -> Iterator[Exhibit]:
    model, runner = run.model, format_of(run.model).runner
    records = {place.value_in(model): record for place, record in run._values.items()}
    looks = looks_of(model, records, len(run._labels.classes))
    for (value, record), place in zip(records.items(), run._values, strict=True):
        is_weight, look = value.producer.kind == "constant", looks.get(value)
        if is_weight and record.summary.count <= 1 and place not in run._gradients:
            continue
        axes = plane_axes(record.shape, bool(runner and runner.channels_last))
        advice = f"This tensor was not kept. To see its elements, {how_to_keep(value)}."
        read = partial(run._weight, value, record) if is_weight else None
        own = Exhibit(place, "value", record, look, axes, advice, read)
        yield replace(own, axes=_last_two(record.shape)) if look is Look.HEADS else own
        if attention := run._attentions.get(place):
            yield Exhibit(place, "attention", attention, Look.HEADS, _last_two(attention.shape), advice)
        if gradient := run._gradients.get(place):
            yield _beside(own, "gradient", gradient)


def _last_two(shape: tuple[int, ...]) -> tuple[int, int]:
    return len(shape) - 2, len(shape) - 1


def _beside(own: Exhibit, part: Part, record: Record) -> Exhibit:
    """Of a tensor that has a value's shape and not its meaning."""
    look = Look.MAPS if own.look in (Look.MAPS, Look.IMAGE) else None
    return replace(own, part=part, record=record, look=look, read=None)


def comparison_page(comparison: Comparison) -> Page:
    page = run_page(comparison._b)
    model = page.model
    assert page.gallery
    carriers = carriers_of(model)

    def flowing(readings: Mapping[str, float]) -> dict[str, float]:
        return {id: reading for id, reading in readings.items() if model[id] in carriers}

    values = {place.value_in(model): it for place, it in comparison._distances.items()}
    lines = {value: it for value, it in values.items() if value.producer in carriers}
    matched = partial(Series, absent="not matched")
    errors, cosines = (
        {value: it.error for value, it in lines.items()},
        {value: it.cosine for value, it in lines.items()},
    )
    own = [
        matched("added_error", "Error added", comparison._added, reduce="max", label="adds", scale="linear"),
        matched("error", "Relative error", flowing(comparison.errors), errors, reduce="max", label="error"),
        matched("cosine", "Cosine", flowing(comparison.cosines), cosines, reduce="min", label="cosine"),
    ]
    exhibits = [*page.gallery.exhibits, *_differences(comparison, page.gallery)]
    return replace(
        page,
        summary=comparison._headline(),
        notices=(*comparison._notes(), *page.notices),
        series=[*own, *page.series],
        color_by="added_error",
        gallery=replace(page.gallery, exhibits=exhibits),
    )


def _differences(comparison: Comparison, gallery: Gallery) -> Iterator[Exhibit]:
    room = _MOST_KEPT_DIFFERENCES
    for exhibit in gallery.exhibits:
        partner, record = comparison._partners.get(exhibit.place), exhibit.record
        if exhibit.part != "value" or exhibit.read or partner is None or not isinstance(record, Record):
            continue
        other = comparison._a._values[partner]
        if not (
            is_real(record) and comparison._distances[exhibit.place].error and other.shape == record.shape
        ):
            continue
        if (old := other.numbers()) is None or (new := record.numbers()) is None:
            continue
        with np.errstate(all="ignore"):
            gap = np.asarray(np.where(new == old, 0, new.astype(np.float32) - old.astype(np.float32)))
        room -= gap.nbytes
        if room > 0:
            yield _beside(exhibit, "difference", replace(record_of(gap), array=gap))
        else:
            rest = replace(record_of(gap), sample=sample_of(gap), planes=planes_of(gap, exhibit.axes))
            yield replace(
                _beside(exhibit, "difference", rest), advice="Subtract the two runs' arrays to see it."
            )


def profile_page(profile: Profile) -> Page:
    model, total = profile._sized, profile.total or 1
    shares = {id: seconds / total for id, seconds in profile.seconds.items()}
    kernels = {id: f"{it.kernel}, for {len(it.ids):,} operators" for it in profile._fusions for id in it.ids}
    series = [
        Series("time", "Time", profile.seconds, unit="seconds", label="time"),
        Series("time_share", "Share of the time", shares, unit="share", label="of the run"),
        *([Series("kernel", "Fused kernel", kernels, label="fused into")] if kernels else []),
    ]
    notices = (profile._basis(), *profile._notes)
    return Page(model, summary=profile._headline(), notices=notices, series=series, color_by="time")
