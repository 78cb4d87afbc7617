"""What stands between a script and RayStation's objects: wrappers, collections and the conversion of values."""

import inspect
import math
import threading
import time

import numpy as np


class InvalidOperationException(Exception):
    """As from pythonnet: the text is in Message, and str() adds the .NET stack."""

    def __init__(self, message):
        super().__init__(message)
        self.Message = message

    def __str__(self):
        return self.Message + "\n   at ScriptClient.ScriptService.Invoke(String member)"


def require(condition, message):
    if not condition:
        raise InvalidOperationException(message)


def member_if(condition):
    if not condition:
        raise AttributeError


class Point(dict):
    __slots__ = ()
    __getattr__ = dict.__getitem__


def point(values):
    return Point(zip("xyz", np.asarray(values).tolist()))


class Api:
    """An object inside RayStation."""

    deleted = False
    only = ()  # pairs of a member and the one version that has it

    def assign(self, name, value):
        raise InvalidOperationException(f"The property {name} is read-only")

    def identity(self):
        return self


class Record(Api):
    """An object with nothing but read-only members."""

    def __init__(self, **members):
        vars(self).update(members)


class Items:
    """A live collection: fetch() gives the present items and key() the name of one."""

    def __init__(self, fetch, key=None):
        self.fetch, self.key = fetch, key


class Verbatim:
    """A value that needs no wrapping, and is too large to be searched for parts that do."""

    def __init__(self, value):
        self.value = value


class Link:
    """The connection of the running script, and the faults that a test has ordered."""

    def __init__(self, version):
        self.version = version
        self.lock = threading.RLock()
        self.thread = None
        self.crashed = None
        self.opening = 0  # changes when another patient is loaded
        self.failures, self.delays = {}, {}

    def check(self, opening=None):
        require(threading.get_ident() == self.thread, "The calling thread cannot access this object")
        require(not self.crashed, "The pipe has been ended: RayStation is no longer running")
        require(opening in (None, self.opening), "Invalid objectHandle: the patient is no longer open")

    def enter(self, name):
        if name in self.delays:
            time.sleep(self.delays[name])
        with self.lock:
            after, times = self.failures.get(name, (0, 0))
            if times:
                self.failures[name] = (after - 1, times) if after else (0, times - 1)
                require(after, f"{name} failed")

    def crash(self, reason):
        self.crashed = reason
        self.check()

    def wrap(self, value):
        if isinstance(value, Api):
            return ScriptObject(self, value)
        if isinstance(value, Items):
            return ScriptObjectCollection(self, value)
        if isinstance(value, Verbatim):
            return value.value
        if isinstance(value, (np.ndarray, np.generic)):
            return value.copy() if value.ndim else value.item()
        if isinstance(value, list):
            return [self.wrap(item) for item in value]
        return Point(value) if isinstance(value, Point) else value


def unwrap(value):
    """A script's value as it reaches RayStation."""
    if isinstance(value, ScriptObject):
        return value._reach()
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.kind not in "biufU" or value.dtype == np.float16:
            raise TypeError(f"Cannot convert numpy type {value.dtype}")
        return value.tolist()
    if isinstance(value, list):
        if any(type(item) is not type(value[0]) for item in value):
            raise TypeError(f"Cannot convert every item of the list to {type(value[0]).__name__}")
        return [unwrap(item) for item in value]
    if isinstance(value, dict):
        return {key: unwrap(item) for key, item in value.items()}
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError(f"Cannot convert {type(value).__name__} to a .NET type")


def typed(value, kind, name):
    require(type(value) is kind, f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def number(value, name, low=-math.inf, high=math.inf):
    require(type(value) in (int, float), f"{name} must be a number, not {type(value).__name__}")
    require(math.isfinite(value) and low <= value <= high, f"{name} is out of range: {value}")
    return float(value)


def choice(value, name, *allowed):
    require(value in allowed, f"{value!r} is not a valid value for {name}")
    return value


def fields(value, name, *keys):
    require(isinstance(value, dict) and set(value) == set(keys), f"{name} must have exactly the keys {keys}")
    return [value[key] for key in keys]


class ScriptObject:
    __slots__ = ("_link", "_opening", "_target")

    def __init__(self, link, target):
        opening = None if getattr(target, "outlives_patient", False) else link.opening
        for name, value in (("_link", link), ("_target", target), ("_opening", opening)):
            object.__setattr__(self, name, value)

    def _reach(self):
        self._link.check(self._opening)
        require(not self._target.deleted, "Invalid objectHandle: the object has been deleted")
        return self._target

    def _member(self, name):
        target, version = self._reach(), self._link.version
        try:
            member_if(name[:1].isupper() and dict(target.only).get(name, version) == version)
            return getattr(target, name)
        except AttributeError:
            raise AttributeError(f"Object has no member '{name}'.") from None

    def __getattr__(self, name):
        with self._link.lock:
            value = self._member(name)
            if not callable(value):
                return self._link.wrap(value)

        def call(*positional, **keywords):
            if positional:
                raise TypeError(f"{name} takes keyword arguments only")
            self._reach()
            keywords = unwrap(keywords)
            try:
                inspect.signature(value).bind(**keywords)
            except TypeError as error:
                raise InvalidOperationException(f"{name}: {error}") from None
            self._link.enter(name)
            with self._link.lock:
                self._reach()
                return self._link.wrap(value(**keywords))

        return call

    def __setattr__(self, name, value):
        self._member(name)
        self._link.enter(name)
        with self._link.lock:
            self._reach().assign(name, unwrap(value))

    def Equals(self, other):
        return isinstance(other, ScriptObject) and self._reach().identity() == other._reach().identity()


class ScriptObjectCollection:
    __slots__ = ("_items", "_link", "_opening")

    def __init__(self, link, items):
        self._link, self._items, self._opening = link, items, link.opening

    def _now(self):
        with self._link.lock:
            self._link.check(self._opening)
            return list(self._items.fetch())

    def __len__(self):
        return len(self._now())

    def __getitem__(self, key):
        items = self._now()
        if type(key) is str:
            require(self._items.key and key in self.Keys, f"The collection has no item named '{key}'")
            key = self.Keys.index(key)
        require(type(key) is int and 0 <= key < len(items), f"Index {key!r} is out of range")
        return self._link.wrap(items[key])

    def __iter__(self):
        index = 0
        while index < len(self):
            yield self[index]
            index += 1

    def __contains__(self, item):
        return self.IndexOf(item) >= 0

    def IndexOf(self, item):
        if not isinstance(item, ScriptObject):
            raise TypeError(f"Expected a script object, not {type(item).__name__}")
        identities = [own.identity() for own in self._now()]
        wanted = item._reach().identity()
        return identities.index(wanted) if wanted in identities else -1

    Count = property(__len__)

    @property
    def Keys(self):
        key = self._items.key
        return [key(item) if key else str(index) for index, item in enumerate(self._now())]

    def keys(self):
        raise TypeError("'list' object is not callable")

    values = keys
