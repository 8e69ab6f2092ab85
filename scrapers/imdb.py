"""Plots from the lists that IMDb published until December 2017."""

import hashlib
import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from corpora.errors import COMMAND_LINE, InputError, PlotrecError
from corpora.home import home
from corpora.progress import Progress
from scrapers import http
from scrapers.downloads import download
from scrapers.films import Answer, Film, Source
from scrapers.imdb_lists import plot_of, read_aliases, read_plots
from scrapers.imdb_titles import parse_listed
from scrapers.matching import Matcher

log = logging.getLogger(__name__)

_MIRRORS = (
    "https://ftp.fu-berlin.de/pub/misc/movies/database/frozendata",
    "https://www.nic.funet.fi/pub/mirrors/ftp.imdb.com/pub/frozendata",
)
_PLOTS, _ALIASES = "plot.list", "aka-titles.list"
_NO_ALIASES = "the-mirrors-have-no-aka-list"
_CHECKSUM = "sha256:c36c004a4cf6f6a39e730e0013d69cdd2afa5a3577db2ca0fb33ccd210dc3d5f"


class Imdb(Source):
    name = "imdb"
    licence = "Information courtesy of IMDb (https://www.imdb.com); for personal, non-commercial use"
    needs_imdb_ids = False

    def __init__(self, lists: str | None, progress: Progress) -> None:
        """`lists` is a folder, a plot list or a URL, of any edition. Without it, the last edition is downloaded."""
        self._progress = progress
        self._mirrors: list[str] = []
        self._checksum = None if lists else _CHECKSUM
        if not lists:
            self._mirrors, self._edition = http.addresses("PLOTREC_IMDB_URLS", *_MIRRORS), "2017"
            self._folder = home() / "imdb"
        elif lists.startswith(("http://", "https://")):
            self._mirrors, self._edition = [lists.removesuffix(f"{_PLOTS}.gz")], _digest(lists)
            self._folder = home() / "imdb" / self._edition
        else:
            given = Path(lists).expanduser()
            self._folder = given if given.is_dir() else given.parent
            plots = given if given.is_file() else self._find(_PLOTS)
            if not (given.exists() and plots):
                raise InputError(f"There is no {_PLOTS}.gz at {lists}. Give --imdb-lists its folder, or a URL.")
            self._given = plots
            files = filter(None, (plots, self._find(_ALIASES)))
            self._edition = _digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])

    def key(self, film: Film) -> str:
        return f"{self._edition}|{film.imdb_title or f'{film.title}|{film.year}'}"

    def is_settled(self, answer: Answer) -> bool:
        """A miss's `url` names the aka list if that was searched. If not, it is tried again once the list may be
        had."""
        if answer.status == "none" and not answer.url:
            return not (self._find(_ALIASES) or self._may_download_aliases())
        return super().is_settled(answer)

    def fetch(self, films: Sequence[Film]) -> Iterator[list[tuple[Film, Answer]]]:
        plots = self._download() if self._mirrors else self._given
        matcher = Matcher(films)
        wanted = {film.imdb_title for film in films}
        for title, names in self._aliases():
            if listed := parse_listed(title):
                wanted |= {title for name in names if matcher.offer(listed, name)}

        def is_wanted(title: str) -> bool:
            listed = parse_listed(title)
            return bool(listed and matcher.offer(listed)) or title in wanted

        records = read_plots(plots, is_wanted, self._progress)
        matches = matcher.decide()
        origin = self._mirrors[0] if self._mirrors else ""
        answers, searched = (
            (_answer(film, matches[film], records, origin) for film in films),
            _ALIASES if self._find(_ALIASES) else "",
        )
        yield [
            (film, a if a.status == "found" else replace(a, url=searched))
            for film, a in zip(films, answers, strict=True)
        ]

    def _find(self, name: str) -> Path | None:
        return next((path for ending in (".gz", "") if (path := self._folder / f"{name}{ending}").is_file()), None)

    def _download(self) -> Path:
        if not (plots := self._find(_PLOTS)):
            if self._checksum and self._unverified.exists():
                raise self._other_checksum()
            by_hand, target = ", or give its folder as --imdb-lists", self._folder / f"{_PLOTS}.gz"
            plots = download(self._mirrors, target, self._checksum, self._progress, by_hand, self._keep_if_whole)
            log.info("%s. The plots may not be passed on.", self.licence)
        try:
            if self._may_download_aliases():
                download(self._mirrors, self._folder / f"{_ALIASES}.gz", None, self._progress)
        except http.RequestFailed as error:
            log.info("Going on without %s.gz, which would match more films that have foreign titles.", _ALIASES)
            if isinstance(error, http.NotThere):
                (self._folder / _NO_ALIASES).touch()
        return plots

    def _may_download_aliases(self) -> bool:
        return bool(self._mirrors) and not (self._find(_ALIASES) or (self._folder / _NO_ALIASES).exists())

    def _aliases(self) -> list[tuple[str, list[str]]]:
        """A downloaded file that is no aka list, such as an error page, is dropped. The user's own is an error."""
        if not (path := self._find(_ALIASES)):
            return []
        try:
            return list(read_aliases(path, self._progress))
        except InputError:
            if not self._mirrors:
                raise
            log.warning("%s is not IMDb's aka list. It is dropped, and the next run asks for it again.", path)
            path.unlink()
            return []

    @property
    def _unverified(self) -> Path:
        return self._folder / "unverified" / f"{_PLOTS}.gz"

    def _keep_if_whole(self, path: Path) -> None:
        """The one checksum that we know was only reported to us, and 160 MB is much to throw away."""
        self._unverified.parent.mkdir(exist_ok=True)
        path.replace(self._unverified)
        try:
            read_plots(self._unverified, lambda title: False, self._progress)
        except InputError:
            self._unverified.replace(path)
        else:
            raise self._other_checksum()

    def _other_checksum(self) -> PlotrecError:
        command = ["plotrec", *(COMMAND_LINE.get() or ["fetch-plots"]), "--imdb-lists", str(self._unverified.parent)]
        return PlotrecError(
            f"The plot list is whole, but does not have the checksum that we know. It is kept as {self._unverified}. "
            f"If you trust its mirror, run:\n{shlex.join(command)}"
        )


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _answer(film: Film, matches: list[str], records: dict[str, bytes], origin: str) -> Answer:
    titles = [film.imdb_title] if film.imdb_title else matches
    if len(titles) > 1:
        return Answer("none", note=f"could be {' or '.join(titles[:5])}")
    if not titles:
        return Answer("none", note="no title matches" if film.year else "the year is missing")
    if plot := plot_of(records.get(titles[0], b"")):
        return Answer("found", plot, origin and f"{http.shown(origin).rstrip('/')}/{_PLOTS}.gz", titles[0])
    return Answer("none", note=f"the list has no plot for {titles[0]}")
