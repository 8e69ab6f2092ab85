"""Generated data: invented films with readable plots, and ratings that depend on those plots."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from corpora.dataset import Dataset
from corpora.errors import InputError


@dataclass(frozen=True)
class _Theme:
    genre: str
    heroes: str
    places: str
    deeds: str
    prizes: str


# Two themes share each genre, so a plot says more than the genre does.
_THEMES = (
    _Theme("Sci-Fi", "astronaut,pilot,navigator", "orbital station,frozen moon,colony ship",
           "intercepts an alien signal,repairs a dying reactor,charts a wormhole", "Comet,Orbit,Galaxy"),
    _Theme("Sci-Fi", "programmer,android,hacker", "neon city,server vault,robot factory",
           "wakes a rogue machine,steals forbidden code,erases a memory implant", "Circuit,Network,Algorithm"),
    _Theme("Crime", "detective,inspector,coroner", "foggy harbour,police precinct,country manor",
           "reopens a murder case,questions a lying witness,follows a bloody clue", "Alibi,Verdict,Witness"),
    _Theme("Crime", "thief,forger,gambler", "casino basement,diamond exchange,bank tunnel",
           "plans a daring heist,cracks a safe,betrays the gang", "Ransom,Vault,Getaway"),
    _Theme("Romance", "florist,baker,bookseller", "seaside village,corner cafe,summer market",
           "falls for a stranger,ruins a wedding,answers a love letter", "Kiss,Promise,Bouquet"),
    _Theme("Romance", "duchess,poet,governess", "royal court,winter palace,masked ball",
           "refuses an arranged marriage,hides a scandalous affair,mourns an exiled lover", "Crown,Waltz,Locket"),
    _Theme("Horror", "widow,priest,caretaker", "haunted lighthouse,ruined chapel,locked attic",
           "hears a whispering ghost,breaks an ancient curse,holds a seance", "Shadow,Curse,Candle"),
    _Theme("Horror", "camper,nurse,ranger", "dark forest,quarantined town,flooded mine",
           "flees a hungry creature,survives a plague,barricades the doors", "Swarm,Outbreak,Howl"),
)  # fmt: skip
_MOODS = ("clumsy", "cheerful", "restless", "stubborn", "weary", "haunted")
_ENDINGS = (  # from the least liked to the best liked
    "Nothing much comes of it, and a tedious sequel beckons.",
    "A lucky coincidence settles everything.",
    "An old friend returns to help.",
    "A costly sacrifice brings a bittersweet peace.",
    "A stunning revelation redeems every wrong.",
)
_TITLE_WORDS = ("Last", "Silent", "Broken", "Golden", "Distant", "Hidden", "Crimson", "Endless", "Second", "Hollow")
_NAMES = ("Ada", "Bruno", "Clara", "Dev", "Elin", "Farid", "Greta", "Hugo", "Imani", "Jonas", "Keiko", "Luca")
_START_OF_2020 = 1_577_836_800
_DAY = 86_400


def sample(users: int = 600, items: int = 400, ratings: int = 30_000, seed: int = 0) -> Dataset:
    """Generate a data set of any size. Its scores show that the code runs and are never results."""
    if min(users, items, ratings) < 1 or ratings > users * items:
        raise InputError("A sample needs at least one user, item and rating, and at most users x items ratings.")
    rng = np.random.default_rng(seed)
    themes = rng.integers(len(_THEMES), size=(items, 2))
    endings = rng.integers(len(_ENDINGS), size=items)
    tastes = rng.normal(size=(users, len(_THEMES)))
    quality = 0.25 * (endings - endings.mean()) + rng.normal(0, 0.25, items)

    user, item = _who_watches_what(rng, tastes, themes[:, 0], ratings)
    liking = 0.6 * tastes[user, themes[item, 0]] + 0.25 * tastes[user, themes[item, 1]]
    stars = 3.2 + rng.normal(0, 0.35, users)[user] + quality[item] + liking + rng.normal(0, 0.5, ratings)
    joined = _START_OF_2020 + rng.integers(700 * _DAY, size=users)
    events = {
        "user": user + 1,
        "item": item + 1,
        "rating": stars.round().clip(1, 5),
        "timestamp": joined[user] + rng.integers(300 * _DAY, size=ratings),
    }
    films = pd.DataFrame([_film(rng, main, side, end) for (main, side), end in zip(themes, endings, strict=True)])
    ages = (35 - 8 * tastes[:, 0] + rng.normal(0, 8, users)).clip(12, 90).astype(int)
    people = {"user": np.arange(users) + 1, "age": ages, "gender": rng.choice(["F", "M"], users)}
    data = Dataset(pd.DataFrame(events), films.assign(item=films.index + 1), pd.DataFrame(people), name="sample")
    data.is_generated = True
    return data


def _who_watches_what(
    rng: np.random.Generator, tastes: np.ndarray, themes: np.ndarray, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """Exactly `total` distinct pairs, favouring popular films and each user's favourite themes."""
    users, items = len(tastes), len(themes)
    activity = rng.lognormal(0, 0.6, users)
    counts = np.zeros(users, dtype=int)
    while missing := total - counts.sum():
        room = activity * (counts < items)
        counts = np.minimum(counts + rng.multinomial(missing, room / room.sum()), items)
    fame = rng.normal(0, 1.1, items)
    watched = [
        np.argpartition(rng.standard_exponential(items) / np.exp(fame + 0.7 * taste[themes]), count - 1)[:count].copy()
        for taste, count in zip(tastes, counts, strict=True)
    ]
    return np.repeat(np.arange(users), counts), np.concatenate(watched)


def _film(rng: np.random.Generator, main_theme: int, side_theme: int, ending: int) -> dict[str, str]:
    def pick(options: str | tuple[str, ...]) -> str:
        choices = options.split(",") if isinstance(options, str) else options
        return choices[rng.integers(len(choices))]

    main, side, name = _THEMES[main_theme], _THEMES[side_theme], pick(_NAMES)
    plot = (
        f"{name}, a {pick(_MOODS)} {pick(main.heroes)}, {pick(main.deeds)} near the {pick(main.places)}. "
        f"Meanwhile the {pick(side.heroes)} {pick(side.deeds)}. "
        f"At the {pick(main.places)}, {name} {pick(main.deeds)}. {_ENDINGS[ending]}"
    )
    title = f"The {pick(_TITLE_WORDS)} {pick(main.prizes)} ({rng.integers(1960, 2020)})"
    return {"title": title, "genres": main.genre, "plot": plot}
