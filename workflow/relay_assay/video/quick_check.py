"""The quick check of a video model.

Every request buys a clip, and clips are expensive. So there is no connection test, and a mistyped
flag shows only in the round itself.
"""

import re
from pathlib import Path

from relay_assay.analyse.arms import ARMS
from relay_assay.campaign.buying import Spend
from relay_assay.collect.journal import Journal
from relay_assay.collect.quote import Quote
from relay_assay.collect.state import State
from relay_assay.errors import AssayError
from relay_assay.judging.cells import RoundData
from relay_assay.judging.tables import Tables, where
from relay_assay.messages import Message, say
from relay_assay.quick.failures import USER_MISTAKES
from relay_assay.quick.kind import ModelKind, Traffic
from relay_assay.quick.options import CheckOptions
from relay_assay.quick.request import (
    CONFIG_DIR,
    ORIGINAL_FILE,
    CheckRequest,
    choose_checks,
    name_for,
    study_config,
)
from relay_assay.quick.validation import relay_host
from relay_assay.quick.workspace import write_study
from relay_assay.study.config import Model
from relay_assay.study.relays import Relay
from relay_assay.study.study import Study
from relay_assay.study.tiers import per_second, read_tiers
from relay_assay.user_files import STORED_BYTES, read_limited
from relay_assay.video import KIND
from relay_assay.video.planning import read_original
from relay_assay.video.targets import facts_for, official_prices

# If one of these were taken for a text model, it could be sent hundreds of requests for clips.
_VIDEO_MODEL = re.compile(r"seedance|(?<![a-z])wanx?[-_. ]?\d|hailuo|minimax-h3", re.IGNORECASE)


class VideoKind(ModelKind):
    name = KIND.name
    checks = KIND.checks
    warnings = ()
    quote_footnote = say("Clips are quoted as listed. A relay that overcharges can cost more.")
    basis_without_official = say(
        "Compared with the order, and with what the vendor is said to deliver."
    )
    sentences_of_pass = None
    always_shows_quote = True
    # In a new folder, the same clips would be bought again.
    resumes_automatically = True
    mistakes_in_round = USER_MISTAKES
    fixed_settings_advice = ("A clip may have been ordered, so other flags need a new folder.",)

    def is_meant_by(self, options: CheckOptions) -> bool:
        if options.protocol in KIND.protocols or options.flags_only_for(self.name):
            return True
        model_id = options.official_model or options.model
        return options.protocol is None and bool(_VIDEO_MODEL.search(model_id))

    def build_request(self, options: CheckOptions) -> CheckRequest:
        return _build_request(self, options)

    def quote_setup(self, study: Study) -> list[Quote]:
        return []

    def set_up(self, request: CheckRequest, folder: Path, spend: Spend) -> Study:
        return write_study(request, folder)

    def setup_notes(self, request: CheckRequest, study: Study) -> list[Message]:
        return []

    def has_started(self, study: Study) -> bool:
        """Until a clip has been ordered, a mistyped flag can be corrected in the same folder."""
        state = State.of(Journal(study.journals, study.rounds[0].name).records())
        plan = state.plan
        return plan is not None and any(state.has_bought(plan, arm) for arm in plan.arms)

    def traffic(self, relay: str, tables: Tables, first_round: RoundData) -> Traffic:
        (row,) = ARMS.rows(where(tables[ARMS], relay=relay))
        return Traffic(row.requests, row.delivered)


def _build_request(kind: ModelKind, options: CheckOptions) -> CheckRequest:
    host = relay_host(options.url)
    protocol, tiers = options.protocol, options.tiers
    if protocol is None or protocol not in KIND.protocols:
        raise AssayError(f"for a video model, give --protocol: {', '.join(KIND.protocols)}")
    if not tiers:
        raise AssayError("give the tiers that the relay lists, as in --tiers 480p,720p")
    if text_flags := options.flags_only_for("text"):
        raise AssayError(f"{text_flags[0]} is not for a video model")

    # The tiers are given to the model only to validate them. They are stored in the relay's row.
    model_id = options.official_model or options.model
    model = Model(model=model_id, protocol=protocol, seconds=options.seconds, tiers=tiers)
    model = model.model_copy(update={"tiers": None})
    if options.output_price and per_second(tiers):
        raise AssayError("give prices a second in --tiers, or --output-price, but not both")

    notes = []
    prices = {column: usd for column, usd in options.prices.items() if column != "input_price"}
    prices_assumed = not (prices or per_second(tiers))
    if prices_assumed:
        tiers = _tiers_at_official_prices(tiers, model)
        notes.append(
            say("The relay's prices were not given, so the cap assumes the official ones.")
        )
    target = name_for(model_id)
    relay = Relay(relay=host, target=target, protocol=protocol, tiers=tiers, **options.relay_cells)

    # Unlike for text, a vendor's key that happens to be in the environment is not used unasked.
    has_official_arm = bool(options.official or options.official_key_env)
    if has_official_arm:
        keys = model.model_dump(exclude_defaults=True) | options.official_endpoint
        keys["protocol"] = facts_for(model).protocol
        if prices and official_prices(model) is None:
            keys |= prices
            notes.append(say("No official price is known, so the cap assumes the relay's prices."))
        model = Model(**keys)

    attached = {}
    original = None
    if options.original:
        # Read before it is copied, so that an error names the user's own file.
        read_original(options.original, facts_for(model))
        attached[ORIGINAL_FILE] = read_limited(options.original, STORED_BYTES)
        original = f"{CONFIG_DIR}/{ORIGINAL_FILE}"

    settings = {
        "models": {target: model},
        "targets": {target: {"official": has_official_arm, "original": original}},
        "assumed_prices": prices_assumed,
    }
    config = study_config(kind, relay, choose_checks(kind, options.check_names), settings)
    return CheckRequest(kind, config, relay, [protocol], attached, notes)


def _tiers_at_official_prices(tiers: str, model: Model) -> str:
    listed = facts_for(model).usd_per_second
    if not read_tiers(tiers).keys() <= listed.keys():
        raise AssayError(
            f"no price is known for {model.model} at these tiers: give --output-price in USD per"
            " million tokens, USD a second as in --tiers 480p=0.05, or --request-price"
        )
    return " ".join(f"{tier}={listed[tier]}" for tier in read_tiers(tiers))


VIDEO = VideoKind()
