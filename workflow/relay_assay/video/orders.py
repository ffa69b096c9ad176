"""What the video checks share: each clip that was ordered, and how aspects become a finding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from relay_assay import checks
from relay_assay.collect.plan import Arm, Probe
from relay_assay.collect.responses import Response
from relay_assay.judging import exhibits
from relay_assay.judging.aspects import IMPACTS, Aspect, AspectRow, AspectTable, Impact, Verdict
from relay_assay.judging.cells import RoundData
from relay_assay.judging.exhibits import Line, Pair, Part
from relay_assay.judging.findings import Finding, Judgement, Status, cite
from relay_assay.judging.tables import CellColumns, CellRow, Tables
from relay_assay.messages import Message, say
from relay_assay.study.prices import Prices
from relay_assay.video import KIND, store
from relay_assay.video.store import VideoFile
from relay_assay.video.vendors import VendorFacts, facts_of
from relay_assay.wire.types import Clip, Frozen

WORKLOAD = "clip"


class OrderRow(CellRow):
    tier: Annotated[str, "The resolution that was ordered."]
    ordered_seconds: Annotated[int, "The length that was ordered.", "seconds"]


class Original(Frozen):
    """What identifies the maker of a file from the official API."""

    signer: str | None
    encoder: str
    producer: str | None

    @classmethod
    def of(cls, file: VideoFile) -> Self:
        return cls(signer=file.signer, encoder=file.media.encoder, producer=file.media.producer)


@dataclass(frozen=True)
class Order:
    clip: Clip
    # Its last attempt, unless it was never sent.
    row: Response | None
    job: str | None = None
    # Without its query. Empty if the job is done and names none.
    link: str | None = None
    sha256: str | None = None
    # Why a job that is done has no file.
    trouble: str | None = None
    file: VideoFile | None = None

    @property
    def unclear(self) -> bool:
        """A job may or may not exist."""
        return bool(self.row and self.row.maybe_billed and not self.job)

    @property
    def running(self) -> bool:
        return bool(self.job and self.row and self.row.lost)

    @property
    def failed(self) -> bool:
        """The job was taken, and ended with no video."""
        return bool(self.job and self.row and not self.row.lost and not self.row.delivered)

    @property
    def refused(self) -> bool:
        row = self.row
        return bool(row and not row.maybe_billed and row.error_kind in ("invalid", "not_found"))

    def aspect(
        self,
        name: str,
        verdict: Verdict,
        official: object = "",
        measured: object = "",
        *detail: Message,
        impact: Impact = "changes",
    ) -> Aspect:
        rows = [self.row] if self.row else []
        return Aspect(name, verdict, impact, str(official), str(measured), detail, rows)

    def compare(
        self, name: str, same: bool, official: object, measured: object, complaint: Message
    ) -> Aspect:
        if same:
            return self.aspect(name, "same", official, measured)
        return self.aspect(name, "differs", official, measured, complaint)

    def note(self, name: str, official: object, measured: object, remark: Message) -> Aspect:
        return self.aspect(name, "differs", official, measured, remark, impact="note")


@dataclass(frozen=True)
class VideoCell:
    """What one relay sold of one target in one round."""

    round: str
    arm: Arm
    # The lowest tier first, and the longer clip last.
    orders: list[Order]
    official: dict[Clip, Order]
    vendor: VendorFacts
    # The user's file, and the official arm's.
    originals: list[Original]
    official_prices: Prices | None
    assumed_prices: bool

    @property
    def key(self) -> CellColumns:
        return {"round": self.round, "relay": self.arm.name, "target": self.arm.target}

    @property
    def files(self) -> list[tuple[Order, VideoFile]]:
        return [(order, order.file) for order in self.orders if order.file]


def _probes(data: RoundData, arm: Arm) -> list[Probe]:
    return [data.collected.plan.probes[key] for key in arm.probes]


def _orders(data: RoundData, arm: Arm) -> Iterator[Order]:
    rows = {row.item: row for row in data.rows(arm.key, [WORKLOAD])}
    for probe in _probes(data, arm):
        assert probe.request.clip
        row = rows.get(probe.item)
        job = data.collected.jobs.get(row.request_id, {}) if row else {}
        sha256 = job.get("file")
        file = store.stored_file(data.folder / store.FOLDER, sha256) if sha256 else None
        found = job.get("job"), job.get("link"), sha256, job.get("trouble")
        yield Order(probe.request.clip, row, *found, file)


def video_cells(data: RoundData) -> Iterator[VideoCell]:
    plan = data.collected.plan
    arms = [arm for arm in plan.arms if arm.endpoint.kind is KIND]
    for arm in (a for a in arms if a.role == "relay" and a.name not in data.analysis.exclude):
        peers = (peer for peer in arms if (peer.role, peer.target) == ("official", arm.target))
        official = {order.clip: order for peer in peers for order in _orders(data, peer)}
        facts = _probes(data, arm)[0].facts
        originals = [Original(**facts["original"])] if facts["original"] else []
        originals += [Original.of(order.file) for order in official.values() if order.file]
        yield VideoCell(
            plan.name,
            arm,
            list(_orders(data, arm)),
            official,
            facts_of(*facts["model"]),
            originals,
            facts["official_prices"] and Prices(**facts["official_prices"]),
            facts["assumed_prices"],
        )


def judge_cells(
    data: RoundData, table: AspectTable, aspects_of: Callable[[VideoCell], Iterable[Aspect]]
) -> Judgement:
    """A finding for each cell, and the check's table with a row for each aspect of each clip."""
    findings, rows = [], []
    for cell in video_cells(data):
        aspects = sorted(aspects_of(cell), key=lambda aspect: IMPACTS.index(aspect.impact))
        findings.append(_finding(cell, aspects, table.name))
        rows += [_aspect_row(cell, aspect) for aspect in aspects]
    return Judgement(findings, Tables({table: table.frame(rows)}))


def _aspect_row(cell: VideoCell, aspect: Aspect) -> AspectRow:
    return AspectRow(
        **cell.key,
        aspect=" ".join([aspect.name, *(row.item for row in aspect.rows)]),
        official=aspect.official,
        measured=aspect.measured,
        verdict=aspect.verdict,
        impact=aspect.impact,
        evidence=" ".join(cite(aspect.rows)),
        concern=aspect.concern,
    )


def _finding(cell: VideoCell, aspects: Sequence[Aspect], check: str) -> Finding:
    """One clip can flag, since a file's size, usage and signature do not vary by chance."""
    flagged = [aspect for aspect in aspects if aspect.flagged]
    unclear, untestable, same = (
        [aspect for aspect in aspects if aspect.verdict == verdict]
        for verdict in ("inconclusive", "untestable", "same")
    )
    notes = [a for a in aspects if a.verdict == "differs" and not a.flagged]
    detail = [message for aspect in (*flagged, *unclear) for message in aspect.detail]
    if same and not flagged:
        uncertain = {aspect.name for aspect in (*unclear, *notes)}
        if names := ", ".join(dict.fromkeys(a.name for a in same if a.name not in uncertain)):
            detail.append(say("No difference in: {aspects}.", aspects=names))
    untested = [a for a in untestable if a.name not in {aspect.name for aspect in flagged}]
    detail += [message for aspect in (*untested, *notes) for message in aspect.detail]

    no_files = not cell.files
    if no_files and not flagged and not unclear:
        detail.insert(0, say("No clip was delivered."))
    cannot_tell = not same or any(aspect.essential for aspect in untestable)
    status: Status = "inconclusive" if unclear or no_files or cannot_tell else "pass"
    usual = checks.get(check).concern
    concerns = [aspect.concern or usual for aspect in flagged or unclear]
    return Finding(
        cell.arm.name,
        cell.arm.target,
        "flag" if flagged else status,
        list({str(message): message for message in detail}.values()),
        effect=len(flagged) if flagged or status == "pass" else None,
        n=len(cell.files),
        evidence=cite(row for aspect in flagged or unclear or aspects for row in aspect.rows),
        concern=usual if usual in concerns else next(iter(concerns), None),
        untestable=cannot_tell and not (flagged or unclear or no_files),
        exhibits=[_exhibit(cell, aspect) for aspect in flagged if aspect.rows],
    )


def _exhibit(cell: VideoCell, aspect: Aspect) -> Pair:
    """A clip is held to its order or its vendor's facts, so no official reply stands beside it."""
    row = aspect.rows[0]
    clip = next(order.clip for order in cell.orders if order.row is row)
    how = say(
        "This orders the clip again, which is billed. The reply only names a job: when that is"
        " done, fetch the file, and read the usage and the balance."
    )
    measured = Part(exhibits.cut(aspect.measured), marked=True)
    return Pair(
        title=aspect.detail[0],
        prompt="",
        settings=(f"clip: {clip}",),
        expected=say("It should be: {due}", due=aspect.official) if aspect.official else None,
        lines=(Line(say("{aspect}", aspect=aspect.name), (measured,)),),
        relay_id=row.request_id,
        repeat=exhibits.repeat(how, row),
    )
