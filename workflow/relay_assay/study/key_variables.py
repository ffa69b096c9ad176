"""The names of the environment variables that hold a project's keys. No value is read here."""

from contextlib import suppress

from relay_assay.errors import AssayError
from relay_assay.study.config import StudyConfig
from relay_assay.study.endpoints import vendor_for
from relay_assay.study.relays import read_relays
from relay_assay.study.study import Study, user_table
from relay_assay.study.yamlfile import read_yaml
from relay_assay.vocabulary import NOTIFY_VARIABLE


def key_variables(study: Study) -> set[str]:
    """Those of the project's other studies too, since one run has the keys of all."""
    names = {NOTIFY_VARIABLE, *_of_study(study)}
    for path in study.config_dir.parent.glob("*/study.yaml"):
        with suppress(AssayError):
            config = read_yaml(path, StudyConfig)
            relays = read_relays(user_table(path.parent, "relays"), config.targets)
            names |= _of_study(Study(path.parent.name, study.root, config, relays))
    return names


def _of_study(study: Study) -> set[str]:
    names: set[str | None] = set()
    for endpoint in (row.endpoint for row in study.relays):
        names |= {endpoint.key_env, *endpoint.headers.values()}
    for model in study.config.models.values():
        vendor = vendor_for(model)
        names |= {model.key_env or (vendor.key_env if vendor else None), *model.headers.values()}
    return set(filter(None, names))
