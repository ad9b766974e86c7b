"""Whether a citation was true when it was made, and what has happened since."""

from collections.abc import Callable

from ledger.citing.pin import find, flaws
from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck, Invalid, NotFound
from ledger.policy.levels import LEVELS

MAX_PINS = 200

# Gives the facts of a citation at a tree size, or else as they are now.
Ask = Callable[[str, int | None], Json]


def check(text: str, ask: Ask) -> Json:
    """For each citation in a text: whether it was `intact` then, and whether it `stands` now."""
    pins = find(text)
    if not pins:
        raise Invalid("no citation was found: look for `Record sha256:…, level … at checkpoint …`")
    if len(pins) > MAX_PINS:
        raise Invalid(f"at most {MAX_PINS} citations are checked at once")
    results = [_check(pin, ask) for pin in pins]
    return {"stands": all(result["stands"] for result in results), "citations": results}


def _check(pin: Json, ask: Ask) -> Json:
    size = int(pin["treeSize"])
    result = {"subject": pin["subject"], "level": pin["level"], "treeSize": size}
    broken = result | {"intact": False, "stands": False, "since": None, "now": None}
    try:
        then, now = ask(pin["subject"], size), ask(pin["subject"], None)
    except NotFound as error:
        return broken | {"then": f"Not intact: {error}."}
    if then["rootHash"] != pin["rootHash"]:
        return broken | {"then": f"Not intact: this log had another root at {size} entries."}
    if then["policy"] != int(pin["policy"]):
        raise CouldNotCheck(f"the ledger does not apply policy version {pin['policy']}")
    if then["level"] != pin["level"]:
        return broken | {"then": f"Not intact: at {size} entries it was {then['level']}."}
    state = ", ".join([then["level"], *flaws(then)])
    return result | {
        "intact": True,
        "stands": not flaws(now) and _keeps_level(then, now),
        "then": f"Intact then: at {size} entries it was {state}.",
        "since": _since(then, now),
        "now": {field: now[field] for field in ("level", "lifecycle", "disputed", "treeSize")},
    }


def _keeps_level(then: Json, now: Json) -> bool:
    return LEVELS.index(now["level"]) >= LEVELS.index(then["level"])


def _since(then: Json, now: Json) -> str:
    changes = [f"{flaw.capitalize()} since." for flaw in flaws(now) if flaw not in flaws(then)]
    changes += [
        "Entry {index}, {action} by {by}: {reason}".format_map(correction)
        for correction in now["corrections"]
        if correction["index"] >= then["treeSize"]
    ]
    changes += ["Its dispute has ended."] if then["disputed"] and not now["disputed"] else []
    changes += [f"It is now {now['level']}."] if now["level"] != then["level"] else []
    return " ".join(changes) or f"Unchanged since, at {now['treeSize']} entries."
