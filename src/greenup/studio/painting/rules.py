"""Adding and removing completion criteria. A file that the user gave is copied, never changed."""

from typing import Any

import tomlkit

from greenup.core.outputs import staged_file
from greenup.core.text import plain_keys, read_toml
from greenup.measures.criteria import resolve
from greenup.studio.painting.areas import PLAN, read_areas
from greenup.studio.painting.project import Project
from greenup.survey.site import Site

FILE = f"{PLAN}/entered-criteria.toml"
Rule = dict[str, Any]  # one [[criterion]] table


def read_rules(project: Project, site: Site) -> list[Rule]:
    """As typed and unchecked, so that one which no longer fits can still be seen and removed."""
    data = plain_keys(read_toml(project.folder / site.criteria)) if site.criteria else {}
    rules = data.get("criterion", data.get("criteria", []))
    return [r for r in (rules if isinstance(rules, list) else [rules]) if isinstance(r, dict)]


def add_rule(project: Project, rule: Rule) -> None:
    with project.changing() as site:
        rules = [*read_rules(project, site), rule]
        zones = list(read_areas(project, site, "zones").shapes)
        resolve({"criterion": rules}, project.folder / FILE, project.model(site).legend, zones)
        _write(project, site, rules)


def remove_rule(project: Project, rule: Rule) -> None:
    with project.changing() as site:
        _write(project, site, [other for other in read_rules(project, site) if other != rule])


def _write(project: Project, site: Site, rules: list[Rule]) -> None:
    if rules:
        given = [{key: v for key, v in rule.items() if v is not None} for rule in rules]
        with staged_file(project.folder / FILE) as scratch:
            scratch.write_text(tomlkit.dumps({"criterion": given}), encoding="utf-8")
    site.criteria = FILE if rules else ""
