"""Writing a study's bundle: a folder and an archive fit for Zenodo or arXiv."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from relay_assay.analyse import flow
from relay_assay.analyse.results import read_results
from relay_assay.collect.parsed import load_round
from relay_assay.errors import AssayError
from relay_assay.judging.findings import FINDINGS
from relay_assay.present.extra import EXTRA, run_rules
from relay_assay.present.figures import draw_figures
from relay_assay.present.project import render_paper
from relay_assay.present.quarto import has_quarto
from relay_assay.publish import verify
from relay_assay.publish.author_files import unreadable
from relay_assay.publish.dictionaries import write_dictionaries
from relay_assay.publish.inputs import Secrets, write_inputs
from relay_assay.publish.metadata import write_metadata
from relay_assay.publish.own_methods import recording_checks
from relay_assay.publish.scan import leaks_in
from relay_assay.publish.terms import PACKAGE
from relay_assay.study.study import Study


def publish(
    study: Study,
    results: Path,
    selection: Path,
    plans: list[Path],
    responses: list[Path],
    folder: Path,
    archive: Path,
) -> None:
    """Nothing appears under results/ until the scan has passed."""
    with tempfile.TemporaryDirectory() as name:
        bundle, scratch = Path(name, "bundle"), Path(name, "work")
        rounds = list(map(load_round, plans, responses))
        for kind in {arm.endpoint.kind for round in rounds for arm in round.plan.arms}:
            if kind.why_no_bundle:
                raise AssayError(
                    f"{study.name} has a {kind.name} target, so no bundle is made of it:"
                    f" {kind.why_no_bundle}. Its paper and reports still build."
                )
        secrets = write_inputs(study, rounds, pd.read_parquet(selection), bundle)
        # If no name or question is hidden, then a file that cannot be scanned does no harm.
        has_secrets = bool(secrets.terms or secrets.prompts)
        _refuse_if_any(study, unreadable(bundle) if has_secrets else ())
        with recording_checks(study, bundle / "inputs" / "checks"):
            public = verify.recompute(bundle, scratch)
        if public.config.paper.rules:
            run_rules(public, bundle / EXTRA)
            _refuse_if_any(study, unreadable(bundle) if has_secrets else ())
        _add_results(public, bundle)
        private_findings = read_results(results)[FINDINGS]
        public_findings = read_results(flow.path(public, flow.RESULTS))[FINDINGS]
        changed = _changed_findings(study, private_findings, public_findings, secrets)
        write_metadata(study, public, bundle, changed)
        _refuse_if_any(study, leaks_in(bundle, study.name, secrets))

        ignored = shutil.ignore_patterns("__pycache__", "home")
        shutil.copytree(PACKAGE, bundle / "software" / PACKAGE.name, ignore=ignored)
        files = sorted(path.relative_to(bundle) for path in bundle.rglob("*") if path.is_file())
        checksums = (f"{verify.sha256(bundle / file)}  {file.as_posix()}\n" for file in files)
        (bundle / verify.CHECKSUMS).write_text("".join(checksums), encoding="utf-8")
        shutil.copytree(bundle, folder, dirs_exist_ok=True)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
            for file in (*files, Path(verify.CHECKSUMS)):
                zipped.write(bundle / file, study.name / file)


def _refuse_if_any(study: Study, reasons: Iterable[str]) -> None:
    if lines := "".join(f"\n  {reason}" for reason in list(reasons)[:20]):
        raise AssayError(f"{study.name} was not published, because:{lines}")


def _add_results(public: Study, bundle: Path) -> None:
    """The paper is built again from the public data, so it cannot contain anything private."""
    summary, figures = flow.path(public, flow.SUMMARY), bundle / "figures"
    draw_figures(public, summary, figures)
    if has_quarto():
        outputs = (bundle / name for name in ("paper.html", "paper.pdf", "source", "latex.zip"))
        extra, anonymised = list(bundle.glob(EXTRA)), public.config.publish.anonymise
        render_paper(public, summary, figures, extra, *outputs, anonymised=anonymised)
    for file in verify.tables_in(public.results):
        (bundle / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(public.results / file, bundle / file)
    write_dictionaries(bundle)


def _changed_findings(
    study: Study, private: pd.DataFrame, public: pd.DataFrame, secrets: Secrets
) -> list[str]:
    """Describe each finding whose status changed when private text was removed.

    It is an error if a finding became a flag, since the bundle would then accuse a relay wrongly.
    """
    public_statuses = {(row.cell, row.check): row.status for row in FINDINGS.rows(public)}
    changed = []
    for finding in FINDINGS.rows(private):
        public_cell = finding.cell._replace(relay=secrets.aliases.get(finding.relay, finding.relay))
        public_status = public_statuses[public_cell, finding.check]
        if public_status == finding.status:
            continue
        if public_status == "flag":
            raise AssayError(
                f"{study.name} was not published: without what had to be taken out,"
                f" {finding.check} would flag {finding.relay} in round {finding.round}, which the"
                " study does not. Leave that relay out with analysis.exclude, or change `publish`"
                " in study.yaml."
            )
        name = " ".join([*public_cell, finding.check])
        changed.append(f"{name}: {finding.status} in private, {public_status} here")
    return sorted(changed)
