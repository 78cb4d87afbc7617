"""Changes model files, so that no decision, no other process's model and no file of another kind is lost."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from uuid import uuid4

from ...core.base.atomic_write import locked, read_files, real_path, require_writable, staging_for, write_file
from ...core.base.errors import InputError, Remedy
from ...core.models.approval import Decision, State
from ...core.models.model import Model
from ...core.models.model_file import load_model, read_card, require_replaceable, with_decisions, with_protocol
from ..inputs.protocols import load_protocol


@contextmanager
def new_model(out: Path) -> Iterator[Path]:
    """Yields a path to write a model to. It then becomes `out`, unless somebody has changed `out` meanwhile."""
    require_writable(out)
    target = real_path(out)
    if target.exists() and target.stat().st_size:
        try:
            read_card(out)
        except InputError as error:
            raise InputError(
                f"{out} is there already, and is no model that this priorplan can read. Choose ", Remedy("out"), "."
            ) from error
    before = read_files(target.parent, [target.name])
    require_replaceable(out)  # after reading, so that a decision falls either before this or counts as a change
    with staging_for(out) as staging:
        yield staging / out.name
        content = (staging / out.name).read_bytes()
    with locked(target.parent):
        if read_files(target.parent, [target.name]) not in (before, {target.name: content}):
            write_file(beside := out.with_stem(f"{out.stem}-{uuid4().hex[:6]}"), content)
            raise InputError(f"{out} was decided on or changed meanwhile, and is kept. The new model is {beside}.")
        write_file(target, content)


def amend(path: Path, protocol: str | Path, out: Path) -> Model:
    """Writes the model with another protocol to `out`, and returns it."""
    with new_model(out) as draft:
        if real_path(out) == real_path(path):
            raise InputError(f"{out} is the model that is amended. Choose another -o, so that it is kept.")
        write_file(draft, with_protocol(load_model(path), load_protocol(protocol)))
    return load_model(out)


def decide(path: Path, state: State, by: str, scope: str) -> Decision:
    """Adds a decision to those that the model holds. It holds for the content that was there when this was called."""
    if not by.strip() or not scope.strip():
        raise InputError("A decision needs a name, and its scope or reason.")
    seen, target = read_card(path), real_path(path)
    if target.stat().st_nlink > 1:
        raise InputError(
            f"{path} is a hard link, and the file's other names would not get the decision. "
            "Replace them with symbolic links or copies."
        )
    with locked(target.parent):
        model = load_model(target)
        if model.checksum != seen.checksum:
            raise InputError(f"{path} was replaced by another model just now. Look at it, and decide again.")
        decision = Decision(state=state, by=by.strip(), on=date.today(), checksum=model.checksum, scope=scope.strip())
        write_file(target, with_decisions(target, (*model.decisions, decision)))
    return decision
