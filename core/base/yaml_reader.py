"""YAML that people type, checked against a schema. Every mistake is named with its line."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from . import units
from .errors import InputError
from .input_limits import require_within

_Place = tuple[str | int, ...]
_TYPED = {"is_typed": True}


def is_typed(info: ValidationInfo) -> bool:
    """Returns whether a person's file is being validated, and not what a model has stored."""
    return info.context is _TYPED


def typed_within(low: float, high: float, unit: str) -> AfterValidator:
    """Returns a validator that refuses a typed value outside this range. A stored value is let through."""

    def check(value: float, info: ValidationInfo) -> float:
        if is_typed(info) and not low <= value <= high:
            raise ValueError(f"{value:g} {unit} is implausible; it should lie between {low:g} and {high:g} {unit}")
        return value

    return AfterValidator(check)


def _quantity(allowed: dict[str, float]) -> BeforeValidator:
    return BeforeValidator(lambda value: units.parse_quantity(value, allowed))


def _decimal(value: Any) -> Any:
    return units.parse_number(value) if isinstance(value, str) and "," in value else value


Gy = Annotated[float, _quantity(units.GY)]
Mm = Annotated[float, _quantity(units.MM)]
Cc = Annotated[float, _quantity(units.CC)]
Degrees = Annotated[float, _quantity(units.DEGREES), Field(le=360)]
Percent = Annotated[float, _quantity(units.PERCENT)]
Number = Annotated[float, BeforeValidator(_decimal)]
Keyword = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Section(BaseModel):
    """A mapping with fixed keys, in any letter case."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: Any) -> Any:
        return {str(key).lower(): value for key, value in data.items()} if isinstance(data, dict) else data


SectionT = TypeVar("SectionT", bound=Section)


class Document:
    """`data` holds lists, mappings and text only: YAML's own guesses (NO as false, 010 as 8) are not made."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[_Place, int] = {}
        try:
            require_within(path.stat().st_size, "bytes in a YAML file", str(path))
            content = path.read_bytes()
            self._check_plain(content)
            root = yaml.compose(content, yaml.BaseLoader)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        except yaml.MarkedYAMLError as error:
            text = f"this is not valid YAML: {error.problem}. Indent with plain spaces, not tabs or non-breaking ones"
            raise self._error(_line(error.problem_mark), text) from error
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not text in UTF-8. Save it with that encoding.") from error
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} should hold lines of the form 'key: value'.")
        self.data: dict[str, Any] = self._plain(root, ())

    def validate(self, schema: type[SectionT]) -> SectionT:
        """Returns the data as `schema`, or raises an `InputError` with the line of the first mistake."""
        try:
            return schema.model_validate(self.data, context=_TYPED)
        except ValidationError as error:
            # A misspelt key is also a missing one; the spelling is the cause.
            problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            place = tuple(part for part in problems[0]["loc"] if part != "[key]")
            known = next(key for end in range(len(place), -1, -1) if (key := _fold(place[:end])) in self._lines)
            where = " > ".join(part for part in place if isinstance(part, str))
            cause = _explain(dict(problems[0]), schema)
            raise self._error(self._lines[known], f"{where}: {cause}" if where else cause) from error

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {cause}.")

    def _check_plain(self, content: bytes) -> None:
        depth = 0
        for event in yaml.parse(content, yaml.BaseLoader):
            line = _line(event.start_mark)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise self._error(line, "YAML references (*name) are not read; write it out")
            require_within(depth, "levels of nesting", f"{self._path}, line {line},")

    def _plain(self, node: yaml.Node, place: _Place) -> Any:
        self._lines.setdefault(place, _line(node.start_mark))
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return node.value
        mapping = {}
        for key, value in node.value:
            line = _line(key.start_mark)
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(line, "a key must be a plain name")
            inner = _fold((*place, key.value))
            if inner in self._lines:
                raise self._error(line, f"duplicate key '{key.value}', first given on line {self._lines[inner]}")
            if node.flow_style and value.value == "" and key.value[:1].isdigit():
                raise self._error(line, "inside { } a comma separates entries; write decimals with a point")
            self._lines[inner] = line
            mapping[key.value] = self._plain(value, inner)
        return mapping


def _line(mark: Any) -> int:
    return mark.line + 1 if mark else 1


def _fold(place: Sequence[str | int]) -> _Place:
    return tuple(part.lower() if isinstance(part, str) else part for part in place)


def _explain(problem: dict[str, Any], schema: type[Section]) -> str:
    match problem["type"]:
        case "extra_forbidden":
            keys = {key for section in (schema, *Section.__subclasses__()) for key in section.model_fields}
            key = problem["loc"][-1]
            close = difflib.get_close_matches(key, sorted(keys - {key}), 1)
            return f"unknown key '{key}'" + (f"; the nearest known key is '{close[0]}'" if close else "")
        case "missing":
            return "this key is missing"
        case "value_error":
            return str(problem["ctx"]["error"])
        case "model_type" | "dict_type":
            return "expected entries of the form 'key: value' here"
        case "tuple_type":
            return "expected a list here"
    return f"{problem['msg'].replace('Input should', 'should')}, not '{problem['input']}'"
