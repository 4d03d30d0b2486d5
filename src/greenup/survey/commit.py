"""Making an update all or nothing.

Nothing that a survey shows is touched until every new file is written. Then a journal lists the
moves that put them in place, and whoever next takes the lock finishes what a killed run began.
"""

import shutil
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from greenup.core.outputs import writing
from greenup.survey.site import SITE_FILE, SiteChange, write_site

DRAFTS = ".update"
JOURNAL = f"{DRAFTS}/journal.json"
EARLIER = "earlier"
REPORT = "report.html"  # it marks the set as whole: it is taken away first, and put back last


class Journal(BaseModel):
    """Paths start from the survey's folder."""

    site: SiteChange
    moves: dict[str, str]  # to each place, from its draft
    removals: list[str]


def commit(folder: Path, site: SiteChange, maps: dict[Path, Path], outdated: list[Path]) -> None:
    """Put the drafts in place, and `maps` from where each was made."""
    drafts = folder / DRAFTS
    with writing(folder / REPORT):
        moves = {
            folder / one.relative_to(drafts): one for one in drafts.rglob("*") if one.is_file()
        }
        moves |= maps
        moves |= _keep_earlier(folder, [folder / SITE_FILE, *moves, *outdated])
        journal = Journal(
            site=site,
            moves={_name(place, folder): _name(draft, folder) for place, draft in moves.items()},
            removals=[_name(path, folder) for path in outdated if path not in moves],
        )
        (drafts / "journal").write_text(journal.model_dump_json(), encoding="utf-8")
        (drafts / "journal").replace(folder / JOURNAL)
    try:
        finish(folder)
    except KeyboardInterrupt:  # too late to stop
        finish(folder)
        raise


def finish(folder: Path) -> None:
    """Complete an update that has its journal, and drop the drafts of one that has not."""
    if (folder / JOURNAL).is_file():
        journal = Journal.model_validate_json((folder / JOURNAL).read_bytes())
        write_site(folder, journal.site)
        steps = [REPORT] if (folder / journal.moves[REPORT]).exists() else []
        for name in filter(lambda name: _is_inside(name, folder), [*steps, *journal.removals]):
            with writing(folder / name):
                (folder / name).unlink(missing_ok=True)
        for place in sorted(journal.moves, key=lambda name: name == REPORT):
            draft = journal.moves[place]
            if (
                _is_inside(place, folder)
                and _is_inside(draft, folder)
                and (folder / draft).exists()
            ):
                with writing(folder / place):
                    (folder / place).parent.mkdir(parents=True, exist_ok=True)
                    (folder / draft).replace(folder / place)
        (folder / JOURNAL).unlink()
    shutil.rmtree(folder / DRAFTS, ignore_errors=True)


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()


def _is_inside(name: str, folder: Path) -> bool:
    """A survey's folder may come from anyone."""
    return (folder / name).resolve().is_relative_to(folder.resolve())


def _keep_earlier(folder: Path, replaced: list[Path]) -> dict[Path, Path]:
    """Copy what is about to be replaced, for a folder named after the time of the last report."""
    if not (folder / REPORT).is_file():
        return {}
    made = datetime.fromtimestamp((folder / REPORT).stat().st_mtime)
    kept, moves = Path(EARLIER, made.strftime("%Y-%m-%d_%H%M%S.%f")[:-3]), {}
    for file in dict.fromkeys(replaced):
        name = file.relative_to(folder)
        can_be_made_again = name.parts[0] == "change" or name.name.startswith(".")
        if file.is_file() and not can_be_made_again and not (folder / kept / name).exists():
            draft = folder / DRAFTS / kept / name
            draft.parent.mkdir(parents=True, exist_ok=True)
            moves[folder / kept / name] = Path(shutil.copy2(file, draft))
    return moves
